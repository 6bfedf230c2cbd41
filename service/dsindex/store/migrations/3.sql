-- Format 3. Released: never edit it. Rows from before it have NULL here, and are read again once someone needs them.
ALTER TABLE files ADD COLUMN opens INTEGER;
ALTER TABLE files ADD COLUMN access BLOB;  -- see model.ACCESS
ALTER TABLE files ADD COLUMN target_mount BLOB;
ALTER TABLE folders ADD COLUMN volume INTEGER;
