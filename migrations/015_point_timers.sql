-- The result's `software.timer`. Only points of one timer are compared with each other. Earlier
-- releases did not record it, so their points keep NULL.
ALTER TABLE points ADD COLUMN timer TEXT;
