-- An index in format 5, as released. Never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE all_sizes (
    width INTEGER, height INTEGER, turned INTEGER, n INTEGER, PRIMARY KEY (width, height, turned)
) WITHOUT ROWID;
INSERT INTO "all_sizes" VALUES(4,5,0,1);
INSERT INTO "all_sizes" VALUES(30,20,0,0);
INSERT INTO "all_sizes" VALUES(30,20,1,1);
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, dir BLOB NOT NULL, name BLOB NOT NULL, is_there INTEGER NOT NULL,
    UNIQUE (dir, name)
);
INSERT INTO "changes" VALUES(1,X'2F616273656E742D64726976652F736574',X'612E747874',1);
CREATE TABLE cursors (series TEXT PRIMARY KEY, oldest INTEGER NOT NULL, newest INTEGER NOT NULL);
INSERT INTO "cursors" VALUES('e467e553dc39c606',0,1);
CREATE TABLE files (
    folder_id INTEGER, name BLOB, kind INTEGER, state INTEGER, link INTEGER, inode INTEGER,
    size_bytes INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    width INTEGER, height INTEGER, orientation INTEGER, format TEXT, extended INTEGER DEFAULT 0,
    digest INTEGER DEFAULT 0, key_set INTEGER,
    composed BLOB,  -- the name in Unicode form NFC, where that differs
    target BLOB, error BLOB, content BLOB, opens INTEGER, access BLOB, target_mount BLOB, traits INTEGER, arrived_ns INTEGER, checksum INTEGER, lacks INTEGER GENERATED ALWAYS AS (CASE
    WHEN kind = 8 THEN 16 * (state IN (0, 3) AND traits IS NULL)
    WHEN state != 0 THEN 0
    WHEN kind = 2 THEN (access IS NULL) + 2 * (traits IS NULL AND format NOT IN ('JPEG', 'MPO'))
        + (checksum IS NULL) * (4 + 8 * (format IS 'PNG'))
    WHEN kind IN (3, 4) THEN access IS NULL
    ELSE 2 * (kind = 7 AND traits IS NULL)
END) VIRTUAL,
    PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
INSERT INTO "files" VALUES(1,X'30303030302E746172',5,0,0,2165040,10240,1798517848185781458,1798517848185781458,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,X'A48100000100000000000000000000001800000000000000E4534837749EF518',NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(1,X'612E6A7067',2,0,0,2165034,681,1798517848179958846,1798517848179958846,30,20,6,'JPEG',0,217637621,NULL,NULL,NULL,NULL,X'0DE2AC1F',1,X'A48100000100000000000000000000000800000000000000AD02B436749EF518',NULL,0,NULL,1234567);
INSERT INTO "files" VALUES(1,X'612E747874',3,0,0,2165035,5,1798517849506692281,1798517849506692281,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,X'6120636174',NULL,X'A48100000100000000000000000000000800000000000000DF225E7B749EF518',NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(1,X'615F3030333078303032305F666C75782E6E707A',4,0,0,2165036,284,1798517848184621602,1798517848184621602,NULL,NULL,NULL,NULL,0,0,-4666679045771429172,NULL,NULL,NULL,X'7B226C6174656E74732E7368617065223A205B345D7D',1,X'A481000001000000000000000000000008000000000000005385F936749EF518',NULL,0,NULL,NULL);
INSERT INTO "files" VALUES(1,X'62726F6B656E2E706E67',2,3,0,2165037,2,1798517848184744553,1798517848184744553,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,X'6974206973206E6F7420616E20696D6167652C206F7220697473206865616465722069732064616D61676564',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(1,X'737562',1,0,0,2165038,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "files" VALUES(2,X'636166EDB3A92E706E67',2,0,0,2165039,77,1798517848185263076,1798517848185263076,4,5,1,'PNG',0,36864495,NULL,NULL,NULL,NULL,X'0D249AB9',1,X'A48100000100000000000000000000000800000000000000696A4037749EF518',NULL,0,NULL,NULL);
CREATE TABLE folder_results (
    folder_id INTEGER, topic TEXT, after BLOB, version INTEGER NOT NULL, last BLOB, value BLOB NOT NULL,
    PRIMARY KEY (folder_id, topic, after)
);
CREATE TABLE folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB UNIQUE,  -- NULL once the folder is gone; its rows are purged soon after
    real BLOB NOT NULL, is_link INTEGER NOT NULL, mount BLOB,
    device INTEGER, inode INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
    rules TEXT, version INTEGER NOT NULL DEFAULT 0
, volume INTEGER);
INSERT INTO "folders" VALUES(1,X'2F616273656E742D64726976652F736574',X'2F616273656E742D64726976652F736574',0,X'2F',65024,2165033,1798517848185263076,1798517848185263076,'d1786125d8ac',4,3123045738293275855);
INSERT INTO "folders" VALUES(2,X'2F616273656E742D64726976652F7365742F737562',X'2F616273656E742D64726976652F7365742F737562',0,X'2F',65024,2165038,1798517848184744553,1798517848184744553,'d1786125d8ac',2,NULL);
CREATE TABLE histories (
    folder_id INTEGER, name BLOB, size_bytes INTEGER, mtime_ns INTEGER, content BLOB, changed_ns INTEGER,
    noted_s INTEGER DEFAULT (strftime('%s', 'now')), checksum INTEGER, first_ns INTEGER,
    PRIMARY KEY (folder_id, name)
) WITHOUT ROWID;
INSERT INTO "histories" VALUES(1,X'612E747874',5,1798517849506692281,X'6120636174',1798517849506692281,1798517849,NULL,1798517849506692281);
CREATE TABLE key_sets (id INTEGER PRIMARY KEY, keys TEXT NOT NULL);
INSERT INTO "key_sets" VALUES(-4666679045771429172,'["latents"]');
CREATE TABLE lacks (folder_id INTEGER, lacks INTEGER, n INTEGER, PRIMARY KEY (folder_id, lacks)) WITHOUT ROWID;
INSERT INTO "lacks" VALUES(1,4,0);
INSERT INTO "lacks" VALUES(2,12,1);
CREATE TABLE shard_pages (shard_id INTEGER, first INTEGER, samples BLOB, keys TEXT, PRIMARY KEY (shard_id, first));
INSERT INTO "shard_pages" VALUES(1,0,X'000000000000000000040000000000000600000007000000','["0001"]');
CREATE TABLE shards (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder_id INTEGER NOT NULL,
    stage INTEGER NOT NULL DEFAULT 0,  -- 0 draft, 1 finished, 2 published
    name BLOB, source TEXT, size_bytes INTEGER, state TEXT, reason TEXT,
    located INTEGER, layout TEXT, good_bytes INTEGER, content BLOB, sizes BLOB
);
INSERT INTO "shards" VALUES(1,1,2,X'30303030302E746172','10240 1798517848185781458 1798517848185781458 0 ',10240,'ok',NULL,1,'plain',1024,X'7B226669656C6473223A5B22706E67225D2C226861735F7A65726F5F7461696C223A66616C73652C2269735F736361747465726564223A66616C73652C22776964735F73616D706C6573223A317D',X'06000000070000000100000000000000');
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
CREATE TRIGGER histories_purged AFTER DELETE ON folders BEGIN DELETE FROM histories WHERE folder_id = old.id; END;
CREATE VIEW noted_changes AS SELECT 0 AS folder_id, name, is_there FROM changes;
CREATE TRIGGER change_noted INSTEAD OF INSERT ON noted_changes BEGIN
    DELETE FROM changes WHERE dir = (SELECT path FROM folders WHERE id = new.folder_id) AND name = new.name;
    INSERT INTO changes (dir, name, is_there)
        SELECT path, new.name, new.is_there FROM folders WHERE id = new.folder_id AND path IS NOT NULL;
END;
CREATE TRIGGER arrival_noted AFTER INSERT ON files
WHEN new.state NOT IN (1, 2) AND new.kind IN (2, 3, 4, 5, 8) AND EXISTS (SELECT 1 FROM cursors) BEGIN
    INSERT INTO noted_changes VALUES (new.folder_id, new.name, 1);
END;
CREATE TRIGGER removal_noted AFTER DELETE ON files
WHEN old.kind IN (2, 3, 4, 5, 8) AND EXISTS (SELECT 1 FROM cursors) BEGIN
    INSERT INTO noted_changes VALUES (old.folder_id, old.name, 0);
END;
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
CREATE TRIGGER results_purged AFTER DELETE ON folders BEGIN DELETE FROM folder_results WHERE folder_id = old.id; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('folders',2);
INSERT INTO "sqlite_sequence" VALUES('changes',1);
INSERT INTO "sqlite_sequence" VALUES('shards',1);
COMMIT;
PRAGMA application_id = 1685285240;
PRAGMA user_version = 5;
