-- What the run's checks draw their inputs from. NULL for a run from before there were seeds.
ALTER TABLE runs ADD COLUMN seed INTEGER;
