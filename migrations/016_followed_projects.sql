-- A `follow` entry that is edited gets a new key, and takes over the places of its project's old one.
ALTER TABLE followed_branches ADD COLUMN project TEXT;
ALTER TABLE followed_branches ADD COLUMN run INTEGER; -- the last that was queued; it may be gone

UPDATE followed_branches SET (project, run) = (
    SELECT project, id FROM runs INDEXED BY runs_by_commit
    WHERE commit_id = followed_branches.commit_id AND source = 'follow' ORDER BY id DESC LIMIT 1);
