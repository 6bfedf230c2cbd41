-- Format 1. Released: never edit it. Names and paths are BLOBs (see names.py).
-- The triggers keep the counts equal to the rows. Kind 2 is an image, and states 0 and 1 have a size.
PRAGMA application_id = 1685285240;

CREATE TABLE folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB UNIQUE,  -- NULL once the folder is gone; its rows are purged soon after
    real BLOB NOT NULL, is_link INTEGER NOT NULL, mount BLOB,
    device INTEGER, inode INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    rules TEXT, version INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE files (
    folder_id INTEGER, name BLOB, kind INTEGER, state INTEGER, link INTEGER, inode INTEGER,
    size_bytes INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    width INTEGER, height INTEGER, orientation INTEGER, format TEXT, extended INTEGER DEFAULT 0,
    digest INTEGER DEFAULT 0, key_set INTEGER,
    composed BLOB,  -- the name in Unicode form NFC, where that differs
    target BLOB, error BLOB, content BLOB,
    PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
CREATE INDEX files_by_composed_name ON files (folder_id, composed) WHERE composed IS NOT NULL;

CREATE TABLE key_sets (id INTEGER PRIMARY KEY, keys TEXT NOT NULL);  -- id is a hash of keys

CREATE TABLE tallies (
    folder_id INTEGER, kind INTEGER, state INTEGER, linked INTEGER, n INTEGER, digest INTEGER,
    PRIMARY KEY (folder_id, kind, state, linked)
) WITHOUT ROWID;
CREATE TABLE sizes (
    folder_id INTEGER, width INTEGER, height INTEGER, turned INTEGER, n INTEGER,
    PRIMARY KEY (folder_id, width, height, turned)
) WITHOUT ROWID;
CREATE TABLE all_sizes (
    width INTEGER, height INTEGER, turned INTEGER, n INTEGER, PRIMARY KEY (width, height, turned)
) WITHOUT ROWID;

CREATE TRIGGER file_added AFTER INSERT ON files BEGIN 
        INSERT INTO tallies
            VALUES (new.folder_id, new.kind, new.state, new.link > 0, +1, +new.digest)
            ON CONFLICT DO UPDATE SET n = n + excluded.n, digest = digest + excluded.digest;
        INSERT INTO sizes SELECT new.folder_id, new.width, new.height, coalesce(new.orientation, 1) > 4, +1 WHERE new.kind = 2 AND new.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n;
        INSERT INTO all_sizes SELECT new.width, new.height, coalesce(new.orientation, 1) > 4, +1 WHERE new.kind = 2 AND new.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n; END;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN 
        INSERT INTO tallies
            VALUES (old.folder_id, old.kind, old.state, old.link > 0, -1, -old.digest)
            ON CONFLICT DO UPDATE SET n = n + excluded.n, digest = digest + excluded.digest;
        INSERT INTO sizes SELECT old.folder_id, old.width, old.height, coalesce(old.orientation, 1) > 4, -1 WHERE old.kind = 2 AND old.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n;
        INSERT INTO all_sizes SELECT old.width, old.height, coalesce(old.orientation, 1) > 4, -1 WHERE old.kind = 2 AND old.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n; END;
CREATE TRIGGER file_changed AFTER UPDATE ON files BEGIN 
        INSERT INTO tallies
            VALUES (old.folder_id, old.kind, old.state, old.link > 0, -1, -old.digest)
            ON CONFLICT DO UPDATE SET n = n + excluded.n, digest = digest + excluded.digest;
        INSERT INTO sizes SELECT old.folder_id, old.width, old.height, coalesce(old.orientation, 1) > 4, -1 WHERE old.kind = 2 AND old.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n;
        INSERT INTO all_sizes SELECT old.width, old.height, coalesce(old.orientation, 1) > 4, -1 WHERE old.kind = 2 AND old.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n; 
        INSERT INTO tallies
            VALUES (new.folder_id, new.kind, new.state, new.link > 0, +1, +new.digest)
            ON CONFLICT DO UPDATE SET n = n + excluded.n, digest = digest + excluded.digest;
        INSERT INTO sizes SELECT new.folder_id, new.width, new.height, coalesce(new.orientation, 1) > 4, +1 WHERE new.kind = 2 AND new.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n;
        INSERT INTO all_sizes SELECT new.width, new.height, coalesce(new.orientation, 1) > 4, +1 WHERE new.kind = 2 AND new.state < 2 ON CONFLICT DO UPDATE SET n = n + excluded.n; END;
CREATE TRIGGER size_gone AFTER UPDATE ON sizes WHEN new.n = 0 BEGIN
    DELETE FROM sizes WHERE (folder_id, width, height, turned) = (new.folder_id, new.width, new.height, new.turned);
END;
CREATE TRIGGER folder_purged AFTER DELETE ON folders BEGIN DELETE FROM tallies WHERE folder_id = old.id; END;

CREATE TABLE shards (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder_id INTEGER NOT NULL,
    stage INTEGER NOT NULL DEFAULT 0,  -- 0 draft, 1 finished, 2 published
    name BLOB, source TEXT, size_bytes INTEGER, state TEXT, reason TEXT,
    located INTEGER, layout TEXT, good_bytes INTEGER, content BLOB, sizes BLOB
);
CREATE INDEX shards_by_folder ON shards (folder_id);
CREATE TABLE shard_pages (shard_id INTEGER, first INTEGER, samples BLOB, PRIMARY KEY (shard_id, first));
CREATE TRIGGER shard_removed AFTER DELETE ON shards BEGIN
    DELETE FROM shard_pages WHERE shard_id = old.id;
END;
CREATE TRIGGER shards_purged AFTER DELETE ON folders BEGIN DELETE FROM shards WHERE folder_id = old.id; END;

CREATE TABLE memos (
    topic TEXT, folder_id INTEGER, version INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (folder_id, topic)
) WITHOUT ROWID;
CREATE TRIGGER memos_purged AFTER DELETE ON folders BEGIN DELETE FROM memos WHERE folder_id = old.id; END;
