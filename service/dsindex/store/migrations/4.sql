-- Format 4. Released: never edit it. State 0 is read. Kinds 2, 3, 4, 7 and 8 are image, caption, cache, ignored, video.
ALTER TABLE files ADD COLUMN traits INTEGER;  -- see model.Trait
ALTER TABLE files ADD COLUMN arrived_ns INTEGER;  -- when an event told of this content, on a drive with no ctime

-- The rows that an earlier release read without all of today's facts. Their folders are worked off in the background.
CREATE VIEW files_lacking_traits AS SELECT * FROM files WHERE state = 0 AND traits IS NULL AND CASE kind
    WHEN 2 THEN format NOT IN ('JPEG', 'MPO')
    WHEN 4 THEN key_set IN (SELECT id FROM key_sets WHERE instr(keys, '"latents"'))
    ELSE kind = 7
END;
ALTER TABLE folders ADD COLUMN lacks_traits INTEGER NOT NULL DEFAULT 0;
UPDATE folders SET lacks_traits = EXISTS (SELECT 1 FROM files_lacking_traits WHERE folder_id = folders.id);

-- When a name's content last changed. Its mtime doesn't say: `mv` brings an old one along, and `touch` makes a new one.
-- A name gets a row here when its file first changes or leaves, and keeps it while it is briefly absent, as in a swap.
CREATE TABLE histories (
    folder_id INTEGER, name BLOB, size_bytes INTEGER, mtime_ns INTEGER, content BLOB, changed_ns INTEGER,
    noted_s INTEGER DEFAULT (strftime('%s', 'now')),
    PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
CREATE TRIGGER history_begun_by_removal AFTER DELETE ON files WHEN old.state = 0 AND old.kind IN (2, 3, 4, 8) BEGIN
    INSERT INTO histories (folder_id, name, size_bytes, mtime_ns, content, changed_ns)
        SELECT id, old.name, old.size_bytes, old.mtime_ns, old.content, old.mtime_ns
        FROM folders WHERE id = old.folder_id AND path IS NOT NULL
        ON CONFLICT DO UPDATE SET noted_s = excluded.noted_s;
END;
CREATE TRIGGER history_begun_by_change BEFORE UPDATE ON files WHEN old.state = 0 AND old.kind IN (2, 3, 4, 8) AND (
    new.state != 0 OR new.size_bytes != old.size_bytes OR new.mtime_ns != old.mtime_ns OR new.content != old.content
) BEGIN
    INSERT INTO histories (folder_id, name, size_bytes, mtime_ns, content, changed_ns)
        VALUES (old.folder_id, old.name, old.size_bytes, old.mtime_ns, old.content, old.mtime_ns)
        ON CONFLICT DO NOTHING;
END;
-- All of a caption's content is held, so its mtime is no evidence.
CREATE TRIGGER history_continued_by_arrival AFTER INSERT ON files WHEN new.state = 0 BEGIN
    UPDATE histories SET size_bytes = new.size_bytes, mtime_ns = new.mtime_ns, content = new.content,
        changed_ns = max(new.mtime_ns, new.ctime_ns, coalesce(new.arrived_ns, 0))
    WHERE folder_id = new.folder_id AND name = new.name
        AND (size_bytes != new.size_bytes OR content != new.content OR (new.kind != 3 AND mtime_ns != new.mtime_ns));
END;
CREATE TRIGGER history_continued_by_change AFTER UPDATE ON files WHEN new.state = 0 BEGIN
    UPDATE histories SET size_bytes = new.size_bytes, mtime_ns = new.mtime_ns, content = new.content,
        changed_ns = max(new.mtime_ns, new.ctime_ns, coalesce(new.arrived_ns, 0))
    WHERE folder_id = new.folder_id AND name = new.name
        AND (size_bytes != new.size_bytes OR content != new.content OR (new.kind != 3 AND mtime_ns != new.mtime_ns));
END;
CREATE TRIGGER histories_purged AFTER DELETE ON folders BEGIN DELETE FROM histories WHERE folder_id = old.id; END;
