-- Finds when a suite last ran, and how often it used to.
CREATE INDEX runs_by_suite_time ON runs (project, suite, branch, time_ms);
