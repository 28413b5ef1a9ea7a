-- What only a paired run has.
ALTER TABLE runs ADD COLUMN fetch_ref TEXT;    -- a ref beyond branches and tags that holds its head
ALTER TABLE runs ADD COLUMN unbuilt_side TEXT; -- base or head, where that one does not build
