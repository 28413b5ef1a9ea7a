-- In a paired run, the row of planned_pairs that the case belongs to.
ALTER TABLE cases ADD COLUMN pair INTEGER;
UPDATE cases SET pair = json_extract(case_json, '$.pair') WHERE side IS NOT NULL;
