-- A shared part is deleted with the last result that has it.
CREATE INDEX results_by_kernels ON results (kernels) WHERE kernels IS NOT NULL;
CREATE INDEX results_by_software ON results (software) WHERE software IS NOT NULL;
CREATE INDEX results_by_limits ON results (limits) WHERE limits IS NOT NULL;

CREATE VIEW unused_parts AS SELECT id FROM shared_parts part
WHERE NOT EXISTS (SELECT 1 FROM results WHERE kernels = part.id)
  AND NOT EXISTS (SELECT 1 FROM results WHERE software = part.id)
  AND NOT EXISTS (SELECT 1 FROM results WHERE limits = part.id);

CREATE TRIGGER result_leaves_parts AFTER DELETE ON results
WHEN coalesce(old.kernels, old.software, old.limits) IS NOT NULL BEGIN
    DELETE FROM shared_parts WHERE id IN
        (SELECT id FROM unused_parts WHERE id IN (old.kernels, old.software, old.limits));
END;

DELETE FROM shared_parts WHERE id IN unused_parts;
