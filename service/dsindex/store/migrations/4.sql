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

-- The sizes and tags of a page of a folder's images: see queries/sheets.py. Losing them costs time and nothing else.
CREATE TABLE tag_sheets (
    folder_id INTEGER, after BLOB, version INTEGER NOT NULL, last BLOB,
    images BLOB, keys BLOB, numbers BLOB, words BLOB,
    PRIMARY KEY (folder_id, after)
);
CREATE TRIGGER sheets_purged AFTER DELETE ON folders BEGIN DELETE FROM tag_sheets WHERE folder_id = old.id; END;

-- The feed of changes: see changes.py. Nothing is noted until the first cursor has been given out.
CREATE TABLE cursors (series TEXT PRIMARY KEY, oldest INTEGER NOT NULL, newest INTEGER NOT NULL);
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, dir BLOB NOT NULL, name BLOB NOT NULL, is_there INTEGER NOT NULL,
    UNIQUE (dir, name)
);
-- Inserting into this view notes a change. A trigger can't use REPLACE, which the statement that fires it overrules.
CREATE VIEW noted_changes AS SELECT 0 AS folder_id, name, is_there FROM changes;
CREATE TRIGGER change_noted INSTEAD OF INSERT ON noted_changes BEGIN
    DELETE FROM changes WHERE dir = (SELECT path FROM folders WHERE id = new.folder_id) AND name = new.name;
    INSERT INTO changes (dir, name, is_there)
        SELECT path, new.name, new.is_there FROM folders WHERE id = new.folder_id AND path IS NOT NULL;
END;
-- Kind 5 is a shard. States 1 and 2 are still to be read, and are noted when they have been.
CREATE TRIGGER arrival_noted AFTER INSERT ON files
WHEN new.state NOT IN (1, 2) AND new.kind IN (2, 3, 4, 5, 8) AND EXISTS (SELECT 1 FROM cursors) BEGIN
    INSERT INTO noted_changes VALUES (new.folder_id, new.name, 1);
END;
CREATE TRIGGER removal_noted AFTER DELETE ON files
WHEN old.kind IN (2, 3, 4, 5, 8) AND EXISTS (SELECT 1 FROM cursors) BEGIN
    INSERT INTO noted_changes VALUES (old.folder_id, old.name, 0);
END;
-- A new ctime alone may be a write that was given the old mtime, unless a new mode, owner or link count explains it.
CREATE TRIGGER update_noted AFTER UPDATE ON files WHEN EXISTS (SELECT 1 FROM cursors) AND iif(
    new.kind IN (2, 3, 4, 5, 8),
    new.state NOT IN (1, 2) AND (
        old.state IN (1, 2) OR new.kind != old.kind OR new.size_bytes IS NOT old.size_bytes
        OR new.mtime_ns IS NOT old.mtime_ns OR new.content != old.content AND old.traits IS new.traits
        OR new.ctime_ns != old.ctime_ns AND new.kind != 3 AND (
            new.inode != old.inode OR substr(new.access, 1, 16) IS substr(old.access, 1, 16)
        )
    ),
    old.kind IN (2, 3, 4, 5, 8)
) BEGIN
    INSERT INTO noted_changes VALUES (new.folder_id, new.name, new.kind IN (2, 3, 4, 5, 8));
END;
