-- Format 5. Released: never edit it. States 0 and 3 are read and bad.
-- Kinds 2, 3, 4, 7 and 8 are image, caption, cache, ignored and video.
ALTER TABLE files ADD COLUMN checksum INTEGER;  -- see model.Facts
ALTER TABLE histories ADD COLUMN checksum INTEGER;
ALTER TABLE histories ADD COLUMN first_ns INTEGER;  -- the mtime that the file was first seen with

-- What another look at a file would add to its row: see model.Lack. The triggers count such rows for each folder.
ALTER TABLE files ADD COLUMN lacks INTEGER GENERATED ALWAYS AS (CASE
    WHEN kind = 8 THEN 16 * (state IN (0, 3) AND traits IS NULL)
    WHEN state != 0 THEN 0
    WHEN kind = 2 THEN (access IS NULL) + 2 * (traits IS NULL AND format NOT IN ('JPEG', 'MPO'))
        + (checksum IS NULL) * (4 + 8 * (format IS 'PNG'))
    WHEN kind IN (3, 4) THEN access IS NULL
    ELSE 2 * (kind = 7 AND traits IS NULL)
END) VIRTUAL;
CREATE TABLE lacks (folder_id INTEGER, lacks INTEGER, n INTEGER, PRIMARY KEY (folder_id, lacks)) WITHOUT ROWID;
CREATE TRIGGER lack_added AFTER INSERT ON files WHEN new.lacks BEGIN
    INSERT INTO lacks VALUES (new.folder_id, new.lacks, 1) ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TRIGGER lack_removed AFTER DELETE ON files WHEN old.lacks BEGIN
    UPDATE lacks SET n = n - 1 WHERE folder_id = old.folder_id AND lacks = old.lacks;
END;
CREATE TRIGGER lack_changed AFTER UPDATE ON files WHEN new.lacks != old.lacks BEGIN
    UPDATE lacks SET n = n - 1 WHERE folder_id = old.folder_id AND lacks = old.lacks;
    INSERT INTO lacks SELECT new.folder_id, new.lacks, 1 WHERE new.lacks ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TRIGGER lacks_purged AFTER DELETE ON folders BEGIN DELETE FROM lacks WHERE folder_id = old.id; END;
INSERT INTO lacks SELECT folder_id, lacks, count(*) FROM files WHERE lacks GROUP BY 1, 2;
DROP VIEW files_lacking_traits;
ALTER TABLE folders DROP COLUMN lacks_traits;

-- A new mtime alone is no change where the content is known to be the same: by all of a caption's bytes, by the
-- checksum, or else by the length and the sample of a compressed image. A checksum that is still to be read is waited for.
-- `cp -p` dates a new file back just after writing it. If we looked in between, the earlier time is still the true one.
DROP TRIGGER history_begun_by_removal;
DROP TRIGGER history_begun_by_change;
DROP TRIGGER history_continued_by_arrival;
DROP TRIGGER history_continued_by_change;
CREATE TRIGGER history_begun_by_removal AFTER DELETE ON files WHEN old.state = 0 AND old.kind IN (2, 3, 4, 8) BEGIN
    INSERT INTO histories (folder_id, name, size_bytes, mtime_ns, content, checksum, changed_ns, first_ns)
        SELECT id, old.name, old.size_bytes, old.mtime_ns, old.content, old.checksum, old.mtime_ns, old.mtime_ns
        FROM folders WHERE id = old.folder_id AND path IS NOT NULL
        ON CONFLICT DO UPDATE SET noted_s = excluded.noted_s;
END;
CREATE TRIGGER history_begun_by_change BEFORE UPDATE ON files WHEN old.state = 0 AND old.kind IN (2, 3, 4, 8) AND (
    new.state != 0 OR new.size_bytes != old.size_bytes OR new.mtime_ns != old.mtime_ns OR new.checksum != old.checksum
    OR (new.kind != 8 AND new.content != old.content)
) BEGIN
    INSERT INTO histories (folder_id, name, size_bytes, mtime_ns, content, checksum, changed_ns, first_ns)
        VALUES (old.folder_id, old.name, old.size_bytes, old.mtime_ns, old.content, old.checksum, old.mtime_ns, old.mtime_ns)
        ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER history_continued_by_arrival AFTER INSERT ON files WHEN new.state = 0 BEGIN
    UPDATE histories SET changed_ns = CASE
        WHEN size_bytes != new.size_bytes OR checksum != new.checksum OR (new.kind != 8 AND content != new.content)
            OR (mtime_ns != new.mtime_ns AND NOT CASE
                WHEN new.kind = 3 OR (checksum > 0 AND new.checksum > 0) THEN 1
                ELSE new.kind = 2 AND content IS NOT NULL AND new.format NOT IN ('BMP', 'PPM', 'TIFF')
            END)
        THEN max(new.mtime_ns, new.ctime_ns, coalesce(new.arrived_ns, 0))
        WHEN changed_ns = first_ns AND new.ctime_ns - first_ns < 60e9 THEN min(changed_ns, new.mtime_ns)
        ELSE changed_ns END,
        size_bytes = new.size_bytes, mtime_ns = new.mtime_ns, content = new.content, checksum = new.checksum
    WHERE folder_id = new.folder_id AND name = new.name
        AND NOT (checksum IS NOT NULL AND new.checksum IS NULL AND size_bytes = new.size_bytes AND content IS new.content);
END;
CREATE TRIGGER history_continued_by_change AFTER UPDATE ON files WHEN new.state = 0 BEGIN
    UPDATE histories SET changed_ns = CASE
        WHEN size_bytes != new.size_bytes OR checksum != new.checksum OR (new.kind != 8 AND content != new.content)
            OR (mtime_ns != new.mtime_ns AND NOT CASE
                WHEN new.kind = 3 OR (checksum > 0 AND new.checksum > 0) THEN 1
                ELSE new.kind = 2 AND content IS NOT NULL AND new.format NOT IN ('BMP', 'PPM', 'TIFF')
            END)
        THEN max(new.mtime_ns, new.ctime_ns, coalesce(new.arrived_ns, 0))
        WHEN changed_ns = first_ns AND new.ctime_ns - first_ns < 60e9 THEN min(changed_ns, new.mtime_ns)
        ELSE changed_ns END,
        size_bytes = new.size_bytes, mtime_ns = new.mtime_ns, content = new.content, checksum = new.checksum
    WHERE folder_id = new.folder_id AND name = new.name
        AND NOT (checksum IS NOT NULL AND new.checksum IS NULL AND size_bytes = new.size_bytes AND content IS new.content);
END;

-- Problem counts and tag blocks share one table: see folder_results.py. They are worked out anew from the rows.
DROP TRIGGER memos_purged;
DROP TRIGGER sheets_purged;
DROP TABLE memos;
DROP TABLE tag_sheets;
CREATE TABLE folder_results (
    folder_id INTEGER, topic TEXT, after BLOB, version INTEGER NOT NULL, last BLOB, value BLOB NOT NULL,
    PRIMARY KEY (folder_id, topic, after)
);
CREATE TRIGGER results_purged AFTER DELETE ON folders BEGIN DELETE FROM folder_results WHERE folder_id = old.id; END;
