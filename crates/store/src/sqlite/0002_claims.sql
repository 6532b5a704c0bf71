-- Format 2 may hold rows and events that a program of format 1 would pass over, such as a cap's.

-- Each agent's runs that no executor is driving and one should, oldest first. A run that begins as
-- running and ends so, as a single call does, never touches it.
CREATE INDEX runs_to_take ON runs (agent)
    WHERE status = 'queued' OR (status = 'paused' AND holder IS NOT NULL);

-- The index by status already finds the completed runs, which are most of them.
DROP INDEX runs_by_reason;
CREATE INDEX runs_by_reason ON runs (reason) WHERE reason <> 'goal_completed';
