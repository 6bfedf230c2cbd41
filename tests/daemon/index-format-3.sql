-- An index in format 3, as released. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE all_sizes (
    width INTEGER, height INTEGER, turned INTEGER, n INTEGER, PRIMARY KEY (width, height, turned)
) WITHOUT ROWID;
INSERT INTO "all_sizes" VALUES(4,5,0,1);
INSERT INTO "all_sizes" VALUES(30,20,0,0);
INSERT INTO "all_sizes" VALUES(30,20,1,1);
CREATE TABLE files (
    folder_id INTEGER, name BLOB, kind INTEGER, state INTEGER, link INTEGER, inode INTEGER,
    size_bytes INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    width INTEGER, height INTEGER, orientation INTEGER, format TEXT, extended INTEGER DEFAULT 0,
    digest INTEGER DEFAULT 0, key_set INTEGER,
    composed BLOB,  -- the name in Unicode form NFC, where that differs
    target BLOB, error BLOB, content BLOB, opens INTEGER, access BLOB, target_mount BLOB,
    PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
INSERT INTO "files" VALUES(1,X'30303030302E746172',5,0,0,7127049,10240,1798271921035195977,1798271921035195977,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,X'A4810000010000000000000000000000180000000000000022E0D5D6C8BEF418',NULL);
INSERT INTO "files" VALUES(1,X'612E6A7067',2,0,0,7127043,681,1798271921031786882,1798271921031786882,30,20,6,'JPEG',0,217637621,NULL,NULL,NULL,NULL,NULL,1,X'A48100000100000000000000000000000800000000000000B7E480D6C8BEF418',NULL);
INSERT INTO "files" VALUES(1,X'612E747874',3,0,0,7127044,5,1798271921031898753,1798271921031898753,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,X'6120636174',NULL,X'A4810000010000000000000000000000080000000000000082B1A8D6C8BEF418',NULL);
INSERT INTO "files" VALUES(1,X'615F3030333078303032305F666C75782E6E707A',4,0,0,7127045,276,1798271921034048039,1798271921034048039,NULL,NULL,NULL,NULL,0,0,-4666679045771429172,NULL,NULL,NULL,X'7B7D',1,X'A481000001000000000000000000000008000000000000008166AAD6C8BEF418',NULL);
INSERT INTO "files" VALUES(1,X'62726F6B656E2E706E67',2,3,0,7127048,2,1798271921034747938,1798271921034747938,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,X'6974206973206E6F7420616E20696D6167652C206F7220697473206865616465722069732064616D61676564',NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(1,X'737562',1,0,0,7127046,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(2,X'636166EDB3A92E706E67',2,0,0,7127047,77,1798271921034664458,1798271921034664458,4,5,1,'PNG',0,36864495,NULL,NULL,NULL,NULL,NULL,1,X'A481000001000000000000000000000008000000000000002732CBD6C8BEF418',NULL);
CREATE TABLE folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB UNIQUE,  -- NULL once the folder is gone; its rows are purged soon after
    real BLOB NOT NULL, is_link INTEGER NOT NULL, mount BLOB,
    device INTEGER, inode INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    rules TEXT, version INTEGER NOT NULL DEFAULT 0
, volume INTEGER);
INSERT INTO "folders" VALUES(1,X'2F616273656E742D64726976652F736574',X'2F616273656E742D64726976652F736574',0,X'2F',65024,7127042,1798271921034747938,1798271921034747938,'4559e35b59e1',3,NULL);
INSERT INTO "folders" VALUES(2,X'2F616273656E742D64726976652F7365742F737562',X'2F616273656E742D64726976652F7365742F737562',0,X'2F',65024,7127046,1798271921034048039,1798271921034048039,'4559e35b59e1',2,NULL);
CREATE TABLE key_sets (id INTEGER PRIMARY KEY, keys TEXT NOT NULL);
INSERT INTO "key_sets" VALUES(-4666679045771429172,'["latents"]');
CREATE TABLE memos (
    topic TEXT, folder_id INTEGER, version INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (folder_id, topic)
) WITHOUT ROWID;
INSERT INTO "memos" VALUES('problems-1',1,3,'[true, {"": [["exif_rotated", "warning", 1], ["unreadable_image", "error", 1], ["missing_caption", "warning", 1]]}]');
INSERT INTO "memos" VALUES('problems-1',2,2,'[false, {}]');
CREATE TABLE shard_pages (shard_id INTEGER, first INTEGER, samples BLOB, keys TEXT, PRIMARY KEY (shard_id, first));
INSERT INTO "shard_pages" VALUES(1,0,X'000000000000000000040000000000000600000007000000','["0001"]');
CREATE TABLE shards (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder_id INTEGER NOT NULL,
    stage INTEGER NOT NULL DEFAULT 0,  -- 0 draft, 1 finished, 2 published
    name BLOB, source TEXT, size_bytes INTEGER, state TEXT, reason TEXT,
    located INTEGER, layout TEXT, good_bytes INTEGER, content BLOB, sizes BLOB
);
INSERT INTO "shards" VALUES(1,1,2,X'30303030302E746172','10240 1798271921035195977 1798271921035195977 0 ',10240,'ok',NULL,1,'plain',1024,X'7B226669656C6473223A5B22706E67225D2C226861735F7A65726F5F7461696C223A66616C73652C2269735F736361747465726564223A66616C73652C22776964735F73616D706C6573223A317D',X'06000000070000000100000000000000');
CREATE TABLE sizes (
    folder_id INTEGER, width INTEGER, height INTEGER, turned INTEGER, n INTEGER,
    PRIMARY KEY (folder_id, width, height, turned)
) WITHOUT ROWID;
INSERT INTO "sizes" VALUES(1,30,20,1,1);
INSERT INTO "sizes" VALUES(2,4,5,0,1);
CREATE TABLE tallies (
    folder_id INTEGER, kind INTEGER, state INTEGER, linked INTEGER, n INTEGER, digest INTEGER,
    PRIMARY KEY (folder_id, kind, state, linked)
) WITHOUT ROWID;
INSERT INTO "tallies" VALUES(1,1,0,0,1,0);
INSERT INTO "tallies" VALUES(1,2,0,0,1,217637621);
INSERT INTO "tallies" VALUES(1,2,1,0,0,0);
INSERT INTO "tallies" VALUES(1,2,2,0,0,0);
INSERT INTO "tallies" VALUES(1,2,3,0,1,0);
INSERT INTO "tallies" VALUES(1,3,0,0,1,0);
INSERT INTO "tallies" VALUES(1,3,2,0,0,0);
INSERT INTO "tallies" VALUES(1,4,0,0,1,0);
INSERT INTO "tallies" VALUES(1,4,2,0,0,0);
INSERT INTO "tallies" VALUES(1,5,0,0,1,0);
INSERT INTO "tallies" VALUES(1,5,2,0,0,0);
INSERT INTO "tallies" VALUES(2,2,0,0,1,36864495);
INSERT INTO "tallies" VALUES(2,2,2,0,0,0);
CREATE INDEX files_by_composed_name ON files (folder_id, composed) WHERE composed IS NOT NULL;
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
CREATE INDEX shards_by_folder ON shards (folder_id);
CREATE TRIGGER shard_removed AFTER DELETE ON shards BEGIN
    DELETE FROM shard_pages WHERE shard_id = old.id;
END;
CREATE TRIGGER shards_purged AFTER DELETE ON folders BEGIN DELETE FROM shards WHERE folder_id = old.id; END;
CREATE TRIGGER memos_purged AFTER DELETE ON folders BEGIN DELETE FROM memos WHERE folder_id = old.id; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('folders',2);
INSERT INTO "sqlite_sequence" VALUES('shards',1);
COMMIT;
PRAGMA application_id = 1685285240;
PRAGMA user_version = 3;
