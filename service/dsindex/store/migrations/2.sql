-- Format 2. Released: never edit it.
ALTER TABLE shard_pages ADD COLUMN keys TEXT;  -- a JSON list, in a format whose samples have keys
