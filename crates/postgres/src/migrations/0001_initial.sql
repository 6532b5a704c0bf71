-- Times are microseconds since the Unix epoch. Keys are compared as bytes.

CREATE TABLE runs (
    number        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id            text COLLATE "C" NOT NULL UNIQUE,
    revision      bigint NOT NULL,
    status        text NOT NULL,
    reason        text,
    need          text,
    agent         text NOT NULL,
    created_at    bigint NOT NULL,
    deadline      bigint,
    holder        text,
    fence         bigint,
    lease_ends_at bigint,
    hidden_until  bigint NOT NULL DEFAULT 0,
    -- That of its newest event.
    stamp         bigint NOT NULL,
    summary       bytea NOT NULL
-- A step changes no indexed column, so with room in its page it touches no index.
) WITH (fillfactor = 70);
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_reason ON runs (reason, number) WHERE reason IS NOT NULL;
CREATE INDEX runs_by_need ON runs (need, number) WHERE need IS NOT NULL;
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX runs_for_executors ON runs (number)
    WHERE status IN ('queued', 'running') OR (status = 'paused' AND holder IS NOT NULL);

-- A follower reads in the order of `stamp`, which is the id of the transaction that wrote the event,
-- and only below the oldest transaction that is still open. So nothing can turn up behind it, and
-- no writer waits for another.
CREATE TABLE events (
    run      bigint NOT NULL,
    position bigint NOT NULL,
    stamp    bigint NOT NULL,
    at       bigint NOT NULL,
    kind     text NOT NULL,
    version  bigint NOT NULL,
    hash     bytea NOT NULL,
    payload  bytea NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE INDEX events_in_order ON events (stamp, run, position);

-- What is added to a transaction's id to make a stamp. See `realign`.
CREATE TABLE stamps (shift bigint NOT NULL);
INSERT INTO stamps VALUES (0);

CREATE TABLE labels (
    run   bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    key   text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    PRIMARY KEY (run, key)
);
CREATE INDEX labels_by_value ON labels (key, value, run);

CREATE TABLE open_approvals (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run    bigint NOT NULL REFERENCES runs,
    id     text COLLATE "C" NOT NULL,
    body   bytea NOT NULL,
    UNIQUE (run, id)
);

CREATE TABLE keyed_rows (
    key     text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    total   bigint NOT NULL,
    value   bytea NOT NULL
);

-- The server's time, unless a test has given its own.
CREATE FUNCTION lease_time(given bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(given, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
$$;

-- A dump that is restored on another server may hold stamps that its transactions have yet to reach.
-- This moves the next stamps past them, so that followers go on from their cursors.
CREATE FUNCTION realign() RETURNS void LANGUAGE sql AS $$
    UPDATE stamps SET shift = behind.needed
    FROM (SELECT max(stamp) + 1 - pg_snapshot_xmin(pg_current_snapshot())::text::bigint AS needed,
                 max(stamp) - pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS reached
          FROM events) AS behind
    WHERE shift <= behind.reached
$$;

-- A commit whose wait for the standby is cut short, as by a restart, can be read though a failover
-- would lose it. This writes to the log and to no table, so its own commit waits for all before it.
CREATE FUNCTION await_standby() RETURNS void LANGUAGE sql AS $$
    SELECT pg_logical_emit_message(true, 'stepgate', ''::text)
$$;

-- The parts of a commit, as `commit.rs` writes them in JSON.
CREATE TYPE label AS (key text, value text);
-- With no body, the row is removed.
CREATE TYPE approval_change AS (id text, body bytea);
CREATE TYPE append AS (
    id text, revision bigint, added bigint,
    status text, reason text, need text, agent text, created_at bigint, deadline bigint, summary bytea,
    labels label[], approvals approval_change[],
    needs_free boolean, needs_fence bigint,
    keeps_lease boolean, holder text, fence bigint, ttl bigint
);
CREATE TYPE row_write AS (
    key text, needs_version bigint, needs_at_most bigint,
    removes boolean, value bytea, amount bigint
);
CREATE TYPE changes AS (appends append[], writes row_write[]);

-- One commit, in one round trip. It gives the first condition that fails, before it has written
-- anything, or no row. The arrays are the columns of its events, and `owners` their places in `appends`.
CREATE FUNCTION apply(
    document jsonb, given_time bigint, owners integer[], positions bigint[], times bigint[],
    kinds text[], versions bigint[], hashes bytea[], payloads bytea[]
) RETURNS TABLE (conflict text, subject text, held_by text, held_fence bigint, held_until bigint)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    asked changes := jsonb_populate_record(NULL::changes, document);
    a append;
    w row_write;
    approval approval_change;
    head record;
    known record;
    moment bigint;
    is_live boolean;
    own_stamp bigint;
    numbers bigint[] := '{}';
    run_stamps bigint[] := '{}';
BEGIN
    -- What may not exist yet has no row to lock. Every writer locks in one order, so none deadlocks.
    PERFORM pg_advisory_xact_lock(name) FROM (
        SELECT hashtextextended(key, 'keyed_rows'::regclass::oid::bigint) FROM unnest(asked.writes)
        UNION ALL
        SELECT hashtextextended(id, 'runs'::regclass::oid::bigint) FROM unnest(asked.appends) WHERE revision = 0
        ORDER BY 1
    ) AS names (name);
    IF cardinality(asked.appends) > 1 THEN
        PERFORM FROM runs WHERE id = ANY (ARRAY(SELECT id FROM unnest(asked.appends)))
        ORDER BY id FOR NO KEY UPDATE;
    END IF;

    FOREACH a IN ARRAY asked.appends LOOP
        SELECT revision, holder, fence, lease_ends_at INTO head FROM runs WHERE id = a.id FOR NO KEY UPDATE;
        moment := lease_time(given_time);
        is_live := coalesce(moment < head.lease_ends_at, false);
        IF (a.needs_free AND is_live) OR (a.needs_fence IS NOT NULL AND NOT (is_live AND head.fence = a.needs_fence)) THEN
            RETURN QUERY SELECT 'lease', a.id, head.holder, head.fence, head.lease_ends_at;
            RETURN;
        ELSIF coalesce(head.revision, 0) <> a.revision THEN
            RETURN QUERY SELECT 'revision', a.id, NULL::text, NULL::bigint, NULL::bigint;
            RETURN;
        END IF;
    END LOOP;
    FOREACH w IN ARRAY asked.writes LOOP
        CONTINUE WHEN w.needs_version IS NULL AND w.needs_at_most IS NULL;
        SELECT version, total INTO known FROM keyed_rows WHERE key = w.key;
        IF coalesce(known.version, 0) <> w.needs_version OR coalesce(known.total, 0) > w.needs_at_most THEN
            RETURN QUERY SELECT 'row', w.key, NULL::text, NULL::bigint, NULL::bigint;
            RETURN;
        END IF;
    END LOOP;

    SELECT pg_current_xact_id()::text::bigint + shift INTO own_stamp FROM stamps;
    FOREACH a IN ARRAY asked.appends LOOP
        -- A transaction may have its id from before the one that it waited for, so a stamp never falls.
        UPDATE runs SET
            revision = a.revision + a.added, status = a.status, reason = a.reason, need = a.need,
            deadline = a.deadline,
            holder = CASE WHEN a.keeps_lease THEN holder ELSE a.holder END,
            fence = CASE WHEN a.keeps_lease THEN fence ELSE a.fence END,
            lease_ends_at = CASE WHEN a.keeps_lease THEN lease_ends_at ELSE moment + a.ttl END,
            hidden_until = CASE WHEN status = a.status AND deadline IS NOT DISTINCT FROM a.deadline
                                THEN hidden_until ELSE 0 END,
            stamp = greatest(stamp, own_stamp), summary = a.summary
        WHERE id = a.id RETURNING number, stamp INTO head;
        IF NOT FOUND THEN
            INSERT INTO runs (id, revision, status, reason, need, agent, created_at, deadline,
                              holder, fence, lease_ends_at, stamp, summary)
            VALUES (a.id, a.added, a.status, a.reason, a.need, a.agent, a.created_at, a.deadline,
                    a.holder, a.fence, moment + a.ttl, own_stamp, a.summary)
            RETURNING number, stamp INTO head;
            INSERT INTO labels SELECT head.number, key, value FROM unnest(a.labels);
        END IF;
        numbers := numbers || head.number;
        run_stamps := run_stamps || head.stamp;
        FOREACH approval IN ARRAY a.approvals LOOP
            IF approval.body IS NULL THEN
                DELETE FROM open_approvals WHERE run = head.number AND id = approval.id;
            ELSE
                INSERT INTO open_approvals (run, id, body) VALUES (head.number, approval.id, approval.body)
                ON CONFLICT (run, id) DO UPDATE SET body = excluded.body;
            END IF;
        END LOOP;
    END LOOP;
    INSERT INTO events
    SELECT numbers[e.owner], e.position, run_stamps[e.owner], e.at, e.kind, e.version, e.hash, e.payload
    FROM unnest(owners, positions, times, kinds, versions, hashes, payloads)
        AS e (owner, position, at, kind, version, hash, payload);

    FOREACH w IN ARRAY asked.writes LOOP
        IF w.removes THEN
            DELETE FROM keyed_rows WHERE key = w.key;
        ELSIF w.value IS NOT NULL OR w.amount IS NOT NULL THEN
            INSERT INTO keyed_rows AS earlier VALUES (w.key, 1, coalesce(w.amount, 0), coalesce(w.value, ''))
            ON CONFLICT (key) DO UPDATE SET
                version = earlier.version + 1,
                value = coalesce(w.value, earlier.value),
                total = least(greatest(earlier.total::numeric + excluded.total, -9223372036854775808), 9223372036854775807);
        END IF;
    END LOOP;
END
$$;

-- The commonest commits, many at a time: each only adds events to a run that stays running under the
-- same lease, while there is no keyed row at its `absent` key. It gives each one's run number, or NULL
-- where it wrote nothing, for `apply` to say why. It waits for no lock, so no run holds up another.
CREATE FUNCTION advance(
    given_time bigint, ids text[], revisions bigint[], added bigint[], holders text[], fences bigint[],
    ttls bigint[], deadlines bigint[], absent text[], summaries bytea[],
    owners integer[], positions bigint[], times bigint[], kinds text[], versions bigint[], hashes bytea[], payloads bytea[]
) RETURNS bigint[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    own_stamp bigint := pg_current_xact_id()::text::bigint + (SELECT shift FROM stamps);
    moment bigint := lease_time(given_time);
    numbers bigint[];
BEGIN
    -- Subqueries and not joins, for which a plan made on small tables would read all of large ones.
    numbers := ARRAY(
        SELECT (SELECT number FROM runs
                WHERE id = s.id AND revision = s.revision AND status || '' = 'running'
                  AND reason IS NULL AND need IS NULL
                  AND holder = s.holder AND fence = s.fence AND moment < lease_ends_at
                  AND deadline IS NOT DISTINCT FROM s.deadline AND stamp <= own_stamp
                  AND (SELECT true FROM keyed_rows WHERE key = s.absent) IS NULL
                  -- An event that was put there by hand must fail this run's commit alone.
                  AND (SELECT true FROM events WHERE run = number AND position > s.revision LIMIT 1) IS NULL
                FOR NO KEY UPDATE SKIP LOCKED)
        FROM unnest(ids, revisions, holders, fences, deadlines, absent) AS s (id, revision, holder, fence, deadline, absent));
    UPDATE runs SET
        revision = revision + added[array_position(numbers, number)],
        lease_ends_at = moment + ttls[array_position(numbers, number)],
        summary = summaries[array_position(numbers, number)],
        stamp = own_stamp
    WHERE number = ANY (numbers);
    INSERT INTO events
    SELECT numbers[e.owner], e.position, own_stamp, e.at, e.kind, e.version, e.hash, e.payload
    FROM unnest(owners, positions, times, kinds, versions, hashes, payloads)
        AS e (owner, position, at, kind, version, hash, payload)
    WHERE numbers[e.owner] IS NOT NULL;
    RETURN numbers;
END
$$;

-- Removes a run that has ended and has no open approval, and says whether it did. Each statement sees
-- what was committed before it, so the last two miss nothing of a commit that the first waited for.
CREATE FUNCTION remove(run_id text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ended bigint;
BEGIN
    SELECT number INTO ended FROM runs
    WHERE id = run_id AND status IN ('completed', 'failed', 'cancelled') FOR UPDATE;
    IF NOT FOUND OR EXISTS (SELECT FROM open_approvals WHERE run = ended) THEN
        RETURN false;
    END IF;
    DELETE FROM events WHERE run = ended;
    DELETE FROM runs WHERE number = ended;
    RETURN true;
END
$$;
