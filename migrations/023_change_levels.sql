-- In a STRICT table that has a generated column, SQLite 3.37 refuses a whole number for a REAL
-- column: "cannot store REAL value in REAL column". ANY keeps a REAL as it is.
ALTER TABLE changes RENAME COLUMN level_before TO former_before;
ALTER TABLE changes RENAME COLUMN level_after TO former_after;
ALTER TABLE changes ADD COLUMN level_before ANY;
ALTER TABLE changes ADD COLUMN level_after ANY;
UPDATE changes SET level_before = former_before * 1.0, level_after = former_after * 1.0;
ALTER TABLE changes DROP COLUMN former_before;
ALTER TABLE changes DROP COLUMN former_after;
