-- The installed Python packages that a result's `software.packages` stands for.
CREATE TABLE package_lists (
    digest    TEXT PRIMARY KEY,
    list_json TEXT NOT NULL
) STRICT;

CREATE INDEX shared_parts_by_packages ON shared_parts (json_extract(part_json, '$.packages'))
WHERE json_extract(part_json, '$.packages') IS NOT NULL;

CREATE TRIGGER part_leaves_packages AFTER DELETE ON shared_parts BEGIN
    DELETE FROM package_lists WHERE digest = json_extract(old.part_json, '$.packages')
    AND NOT EXISTS (SELECT 1 FROM shared_parts
                    WHERE json_extract(part_json, '$.packages')
                        = json_extract(old.part_json, '$.packages'));
END;
