-- What queries found by matching the text of detail_json. The service sets these as it stores a
-- result, by the rules of daemon/model/result.c.
DROP INDEX results_throttled;
DROP INDEX results_flagged;
ALTER TABLE results DROP COLUMN throttled;
ALTER TABLE results ADD COLUMN throttled INTEGER NOT NULL DEFAULT 0;      -- on a slowed GPU
ALTER TABLE results ADD COLUMN flagged INTEGER NOT NULL DEFAULT 0;        -- it has a warning
ALTER TABLE results ADD COLUMN graph_fallback INTEGER NOT NULL DEFAULT 0; -- it has that flag

UPDATE results SET (throttled, flagged, graph_fallback) = (
    SELECT coalesce(max(code IS 'throttled'), 0),
           coalesce(max(code IS NOT 'unguarded_outputs'), 0),
           coalesce(max(code IS 'graph_fallback'), 0)
    FROM (SELECT json_extract(detail_json, flag.fullkey || '.code') AS code
          FROM json_each(detail_json, '$.flags') flag))
WHERE instr(detail_json, '"flags":[') AND json_array_length(detail_json, '$.flags');

UPDATE results SET throttled = 1
WHERE instr(detail_json, '"throttle_reasons":["') AND EXISTS (
    SELECT 1 FROM json_each(detail_json, '$.conditions.throttle_reasons') reason
    WHERE reason.value IS NOT 'power_cap');

CREATE INDEX results_throttled ON results (series) WHERE throttled;
CREATE INDEX results_flagged ON results (id) WHERE flagged;
