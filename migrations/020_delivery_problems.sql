-- The error of a destination's last attempt, until another succeeds. It outlasts the delivery,
-- which may be dismissed or replaced.
CREATE TABLE delivery_problems (
    destination TEXT PRIMARY KEY,
    message     TEXT NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO delivery_problems
SELECT destination, error FROM deliveries WHERE error IS NOT NULL
AND id IN (SELECT max(id) FROM deliveries WHERE attempts GROUP BY destination);
