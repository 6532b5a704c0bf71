-- Format 2 may hold rows and events that a program of format 1 would pass over, such as a cap's.

-- By agent, so that one agent's backlog adds nothing to the cost of another's claims.
DROP INDEX runs_for_executors;
CREATE INDEX runs_for_executors ON runs (agent, number)
    WHERE status IN ('queued', 'running') OR (status = 'paused' AND holder IS NOT NULL);
