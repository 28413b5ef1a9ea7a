-- The overview's rows and its verdicts on runs, kept so that a request need not work them out.
-- Each has a `stamp`, made of the counters that were current in the snapshot that it was computed
-- from, and is used only while that matches. The triggers below raise a counter in the transaction
-- that changes an input, so nothing outdated is ever shown.

-- Outdates everything. It is for rare changes that reach many series.
CREATE TABLE overview_epoch (epoch INTEGER NOT NULL) STRICT;
INSERT INTO overview_epoch VALUES (0);

CREATE TABLE overview_rows (
    operator   TEXT NOT NULL,
    project    TEXT NOT NULL,
    device     TEXT NOT NULL,
    metric     TEXT NOT NULL,
    revision   INTEGER NOT NULL DEFAULT 0,
    stamp      TEXT,
    facts      TEXT, -- what totals and the order of rows need; NULL if it has no series to show
    row_json   TEXT,
    UNIQUE (operator, project, device, metric)
) STRICT;
CREATE INDEX series_by_overview_row ON series (operator, device, metric, project);
INSERT INTO overview_rows (operator, project, device, metric)
SELECT DISTINCT operator, project, device, metric FROM series;

CREATE TABLE overview_runs (
    run             INTEGER PRIMARY KEY,
    project         TEXT NOT NULL,
    history_time_ms INTEGER NOT NULL, -- the run's place in history
    commit_depth    INTEGER NOT NULL,
    time_ms         INTEGER NOT NULL,
    revision        INTEGER NOT NULL DEFAULT 0,
    search_revision INTEGER NOT NULL DEFAULT 0, -- outdates only "it has no earlier run"
    stamp           TEXT,
    verdict_json    TEXT
) STRICT;
CREATE INDEX overview_runs_in_order
ON overview_runs (project, history_time_ms, commit_depth, time_ms);

-- Inserting a series into one of these views outdates its row, or the verdicts on its runs.
CREATE VIEW outdated_series_row (series) AS SELECT NULL;
CREATE TRIGGER outdate_series_row INSTEAD OF INSERT ON outdated_series_row BEGIN
    INSERT INTO overview_rows (operator, project, device, metric)
    SELECT operator, project, device, metric FROM series WHERE id = new.series
    ON CONFLICT DO UPDATE SET revision = revision + 1;
    UPDATE overview_runs SET search_revision = search_revision + 1
    WHERE run = (SELECT run FROM series s JOIN results r ON r.id = s.latest_result
                 WHERE s.id = new.series);
END;

CREATE VIEW outdated_series_runs (series) AS SELECT NULL;
CREATE TRIGGER outdate_series_runs INSTEAD OF INSERT ON outdated_series_runs BEGIN
    UPDATE overview_runs SET revision = revision + 1
    WHERE project = (SELECT project FROM series WHERE id = new.series)
      AND EXISTS (SELECT 1 FROM projects CROSS JOIN points p
                  WHERE name = overview_runs.project
                    AND p.series = new.series AND p.branch = default_branch
                    AND p.history_time_ms = overview_runs.history_time_ms
                    AND p.commit_depth = overview_runs.commit_depth
                    AND p.run_time_ms = overview_runs.time_ms);
END;

CREATE TRIGGER summary_outdates_overview
AFTER UPDATE OF visible, points, latest_result, summary_json ON series BEGIN
    INSERT INTO outdated_series_row VALUES (new.id);
END;

CREATE TRIGGER label_outdates_overview
AFTER UPDATE OF operator, impl, params_json, device, timing, metric, unit, better ON series BEGIN
    UPDATE overview_rows SET revision = revision + 1
    WHERE (operator, project, device, metric) = (old.operator, old.project, old.device, old.metric);
    INSERT INTO outdated_series_row VALUES (new.id);
    INSERT INTO outdated_series_runs VALUES (new.id);
END;

CREATE TRIGGER new_absence_outdates_overview AFTER INSERT ON absences BEGIN
    INSERT INTO outdated_series_row VALUES (new.series);
END;
CREATE TRIGGER absence_outdates_overview AFTER UPDATE ON absences BEGIN
    INSERT INTO outdated_series_row VALUES (old.series), (new.series);
END;
CREATE TRIGGER deleted_absence_outdates_overview AFTER DELETE ON absences BEGIN
    INSERT INTO outdated_series_row VALUES (old.series);
END;

-- Analysis replaces a change each time that its series gains a point, mostly with the same.
CREATE TRIGGER new_change_outdates_overview BEFORE INSERT ON changes
WHEN coalesce(new.alert, (SELECT alert FROM changes WHERE id = new.id)) IS NOT NULL
 AND NOT EXISTS (SELECT 1 FROM changes WHERE id = new.id AND (kind, alert, run, recovery, ended)
                 IS (new.kind, new.alert, new.run, new.recovery, new.ended)) BEGIN
    INSERT INTO outdated_series_row VALUES (new.series);
    INSERT INTO outdated_series_runs VALUES (new.series);
END;
CREATE TRIGGER change_outdates_overview
AFTER UPDATE OF series, kind, alert, run, recovery, ended ON changes
WHEN (new.series, new.kind, new.alert, new.run, new.recovery, new.ended)
  IS NOT (old.series, old.kind, old.alert, old.run, old.recovery, old.ended) BEGIN
    INSERT INTO outdated_series_row VALUES (new.series);
    INSERT INTO outdated_series_runs VALUES (new.series);
END;
CREATE TRIGGER deleted_change_outdates_overview AFTER DELETE ON changes
WHEN old.alert IS NOT NULL BEGIN
    INSERT INTO outdated_series_row VALUES (old.series);
    INSERT INTO outdated_series_runs VALUES (old.series);
END;

CREATE TRIGGER alert_outdates_overview AFTER UPDATE OF kind, resolution, triage ON alerts
WHEN (new.kind, new.resolution, new.triage) IS NOT (old.kind, old.resolution, old.triage) BEGIN
    INSERT INTO outdated_series_row SELECT series FROM changes WHERE alert = new.id;
END;

-- A result is part of the noise of every later result of its series. An import's results have no
-- job, and count from when their run is shown.
CREATE TRIGGER result_outdates_overview AFTER INSERT ON results WHEN new.job IS NOT NULL BEGIN
    UPDATE overview_runs SET revision = revision + 1 WHERE run IN (
        SELECT k.run FROM runs x CROSS JOIN overview_runs k
        WHERE x.id = new.run AND x.purpose = 'history' AND k.project = x.project
          AND (k.history_time_ms, k.commit_depth, k.time_ms)
           >= (x.history_time_ms, x.commit_depth, x.time_ms)
          AND (k.run = x.id OR EXISTS (
              SELECT 1 FROM points p WHERE p.series = new.series AND p.branch = x.branch
                 AND p.history_time_ms = k.history_time_ms AND p.commit_depth = k.commit_depth
                 AND p.run_time_ms = k.time_ms)));
END;

-- A run that has ended may be the one that a later run is held against.
CREATE TRIGGER run_outdates_overview AFTER UPDATE OF visible, state ON runs
WHEN new.purpose = 'history' AND (new.visible, new.state) IS NOT (old.visible, old.state)
 AND new.branch = (SELECT default_branch FROM projects WHERE name = new.project) BEGIN
    UPDATE overview_runs SET search_revision = search_revision + 1,
        revision = revision + (run = new.id OR new.visible <> old.visible)
    WHERE project = new.project AND (history_time_ms, commit_depth, time_ms)
       >= (new.history_time_ms, new.commit_depth, new.time_ms);
END;

-- A run is hidden to be deleted, and moved by a force push or when a wrong time is corrected.
CREATE TRIGGER moved_run_outdates_overview
AFTER UPDATE OF visible, branch, commit_id, history_time_ms, commit_depth, time_ms ON runs
WHEN old.visible AND old.purpose = 'history' AND EXISTS (SELECT 1 FROM results WHERE run = old.id)
 AND (SELECT default_branch FROM projects WHERE name = old.project) IN (old.branch, new.branch)
 AND (new.visible, new.branch, new.commit_id, new.history_time_ms, new.commit_depth, new.time_ms)
  IS NOT (old.visible, old.branch, old.commit_id, old.history_time_ms, old.commit_depth, old.time_ms)
BEGIN
    UPDATE overview_epoch SET epoch = epoch + 1;
    DELETE FROM overview_runs WHERE run = old.id;
END;

CREATE TRIGGER deleted_series_outdates_overview AFTER DELETE ON series WHEN old.visible BEGIN
    UPDATE overview_epoch SET epoch = epoch + 1;
END;
CREATE TRIGGER default_branch_outdates_overview AFTER UPDATE OF default_branch ON projects BEGIN
    UPDATE overview_epoch SET epoch = epoch + 1;
END;
CREATE TRIGGER new_alias_outdates_overview AFTER INSERT ON device_aliases BEGIN
    UPDATE overview_epoch SET epoch = epoch + 1;
END;
CREATE TRIGGER deleted_alias_outdates_overview AFTER DELETE ON device_aliases BEGIN
    UPDATE overview_epoch SET epoch = epoch + 1;
END;
