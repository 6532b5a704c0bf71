-- Format 2 may hold rows and events that a program of format 1 would pass over, such as a cap's.

-- By agent, so that one agent's backlog adds nothing to the cost of another's claims.
DROP INDEX runs_for_executors;
CREATE INDEX runs_for_executors ON runs (agent, number)
    WHERE status IN ('queued', 'running') OR (status = 'paused' AND holder IS NOT NULL);

-- Whether a keyed row has this version, which it then keeps until the transaction ends.
CREATE FUNCTION row_stands(row_key text, needs_version bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtextextended(row_key, 'keyed_rows'::regclass::oid::bigint));
    RETURN coalesce((SELECT version FROM keyed_rows WHERE key = row_key), 0) = needs_version;
END
$$;

-- No cap would count the calls of a program of format 1 that is still running. So all its commits go to
-- `apply`, which refuses them once there is a cap.
ALTER FUNCTION advance RENAME TO advance_runs;
CREATE FUNCTION advance(
    bigint, text[], bigint[], bigint[], text[], bigint[], bigint[], bigint[], text[], bytea[],
    integer[], bigint[], bigint[], text[], bigint[], bytea[], bytea[]
) RETURNS bigint[] LANGUAGE sql AS $$ SELECT '{}'::bigint[] $$;

-- As in format 1, but commits that only name a row as a condition share its lock. Every commit that
-- starts a call names the list of caps, and they must not take turns at it.
CREATE OR REPLACE FUNCTION apply(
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
    IF document->'format' IS NULL THEN
        IF NOT row_stands('caps', 0) THEN
            RAISE EXCEPTION 'this database has caps, which need a newer Stepgate';
        END IF;
    END IF;
    -- What may not exist yet has no row to lock. Every writer locks in one order, so none deadlocks.
    PERFORM CASE WHEN is_kept THEN pg_advisory_xact_lock_shared(name) ELSE pg_advisory_xact_lock(name) END FROM (
        SELECT hashtextextended(key, 'keyed_rows'::regclass::oid::bigint),
               removes IS NOT TRUE AND value IS NULL AND amount IS NULL
        FROM unnest(asked.writes)
        UNION ALL
        SELECT hashtextextended(id, 'runs'::regclass::oid::bigint), false FROM unnest(asked.appends) WHERE revision = 0
        ORDER BY 1
    ) AS names (name, is_kept);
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
