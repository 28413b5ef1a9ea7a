-- In a paired run, the row of planned_pairs that the case belongs to.
ALTER TABLE cases ADD COLUMN pair INTEGER;
UPDATE cases SET pair = case_json ->> 'pair' WHERE side IS NOT NULL;
