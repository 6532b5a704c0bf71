SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA stepgate_sample;
CREATE TYPE stepgate_sample.approval_change AS (
	id text,
	body bytea
);
CREATE TYPE stepgate_sample.label AS (
	key text,
	value text
);
CREATE TYPE stepgate_sample.append AS (
	id text,
	revision bigint,
	added bigint,
	status text,
	reason text,
	need text,
	agent text,
	created_at bigint,
	deadline bigint,
	summary bytea,
	labels stepgate_sample.label[],
	approvals stepgate_sample.approval_change[],
	needs_free boolean,
	needs_fence bigint,
	keeps_lease boolean,
	holder text,
	fence bigint,
	ttl bigint
);
CREATE TYPE stepgate_sample.row_write AS (
	key text,
	needs_version bigint,
	needs_at_most bigint,
	removes boolean,
	value bytea,
	amount bigint
);
CREATE TYPE stepgate_sample.changes AS (
	appends stepgate_sample.append[],
	writes stepgate_sample.row_write[]
);
CREATE FUNCTION stepgate_sample.advance(bigint, text[], bigint[], bigint[], text[], bigint[], bigint[], bigint[], text[], bytea[], integer[], bigint[], bigint[], text[], bigint[], bytea[], bytea[]) RETURNS bigint[]
    LANGUAGE sql
    AS $$ SELECT '{}'::bigint[] $$;
CREATE FUNCTION stepgate_sample.advance_runs(given_time bigint, ids text[], revisions bigint[], added bigint[], holders text[], fences bigint[], ttls bigint[], deadlines bigint[], absent text[], summaries bytea[], owners integer[], positions bigint[], times bigint[], kinds text[], versions bigint[], hashes bytea[], payloads bytea[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION stepgate_sample.apply(document jsonb, given_time bigint, owners integer[], positions bigint[], times bigint[], kinds text[], versions bigint[], hashes bytea[], payloads bytea[]) RETURNS TABLE(conflict text, subject text, held_by text, held_fence bigint, held_until bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION stepgate_sample.await_standby() RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_logical_emit_message(true, 'stepgate', ''::text)
$$;
CREATE FUNCTION stepgate_sample.lease_time(given bigint) RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT coalesce(given, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
$$;
CREATE FUNCTION stepgate_sample.realign() RETURNS void
    LANGUAGE sql
    AS $$
    UPDATE stamps SET shift = behind.needed
    FROM (SELECT max(stamp) + 1 - pg_snapshot_xmin(pg_current_snapshot())::text::bigint AS needed,
                 max(stamp) - pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS reached
          FROM events) AS behind
    WHERE shift <= behind.reached
$$;
CREATE FUNCTION stepgate_sample.remove(run_id text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION stepgate_sample.row_stands(row_key text, needs_version bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtextextended(row_key, 'keyed_rows'::regclass::oid::bigint));
    RETURN coalesce((SELECT version FROM keyed_rows WHERE key = row_key), 0) = needs_version;
END
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE stepgate_sample.events (
    run bigint NOT NULL,
    "position" bigint NOT NULL,
    stamp bigint NOT NULL,
    at bigint NOT NULL,
    kind text NOT NULL,
    version bigint NOT NULL,
    hash bytea NOT NULL,
    payload bytea NOT NULL
);
CREATE TABLE stepgate_sample.keyed_rows (
    key text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    total bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE stepgate_sample.labels (
    run bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE stepgate_sample.open_approvals (
    number bigint NOT NULL,
    run bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL
);
ALTER TABLE stepgate_sample.open_approvals ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepgate_sample.open_approvals_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stepgate_sample.runs (
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    status text NOT NULL,
    reason text,
    need text,
    agent text NOT NULL,
    created_at bigint NOT NULL,
    deadline bigint,
    holder text,
    fence bigint,
    lease_ends_at bigint,
    hidden_until bigint DEFAULT 0 NOT NULL,
    stamp bigint NOT NULL,
    summary bytea NOT NULL
)
WITH (fillfactor='70');
ALTER TABLE stepgate_sample.runs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepgate_sample.runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stepgate_sample.stamps (
    shift bigint NOT NULL
);
CREATE TABLE stepgate_sample.stepgate_format (
    version bigint NOT NULL
);
INSERT INTO stepgate_sample.events VALUES (1, 1, 748, 1798863791174867, 'run_started', 1, '\340\000S\216\257*\256=\332\325\237\016\223tC.\360\243\321\010Q\300\003\223\000U=\235[@H\350', '{"goal":"Where is order A17?","agent":{"name":"agent","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"570db72b4d83b834ae2cc56ff9540c4d3051ea9555938e2d3cf7ef53e9ce832d","labels":{},"context":null,"claims":[],"requester":"operator","instructions":"Be brief."}');
INSERT INTO stepgate_sample.events VALUES (1, 2, 748, 1798863791174867, 'lease_taken', 1, '\027@5T\211g5b}\221\034\272\011\240Q\203\304i\206J\320X\300\322\346\213\311\350O\2609\256', '{"holder":"pid-26305#20a65fcb6b1d26fdd74c","fence":1}');
INSERT INTO stepgate_sample.events VALUES (1, 3, 750, 1798863791184200, 'attempt_reserved', 1, '\231\250\260\335R\312\213\367\226\223\340\323\000\220{\336\276;\263\313E\312\322I>I\262]\234\300D\230', '{"attempt":1,"provider":"scripted","model":"scripted","reserved":{"input_tokens":117,"output_tokens":0,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 4, 752, 1798863791190170, 'attempt_settled', 1, '?\325\020rZ\361\330\270\246P\217H4l\341\242\317\001\316\370\230J\346\270-\302\350\351\017\226\343y', '{"attempt":1,"end":"answered","reserved":{"input_tokens":117,"output_tokens":0,"cost_micros":0},"charged":{"input_tokens":117,"output_tokens":12,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 5, 752, 1798863791190318, 'decided', 1, 'l*\033\251\023\301\225\013p\257i\016 \010\335\346\315\036\\\302t\301\364zg8a\3506]\335\016', '{"step":0,"heard":0,"decision":{"origin":"model","text":"Looking it up.","action":{"calls":[{"tool":"lookup","args":"{\\"city\\":\\"Z\303\274rich\\",\\"order\\":\\"A17\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (1, 6, 752, 1798863791190362, 'call_judged', 1, '\014\211\341\357\012\206\010\027\366\220\230\337\203\350R\223.r\334\2773~S\334>[5\214\225\026>-', '{"call":"call_0_0","effect":"read_only","untrusted":true,"spec":"67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974","program":"1c646bf28f13f60b793897151df8c71394644731da5dc3d8d6f8107aca9bd4bf","policy":"rules:3c0d7c4937e32c1a","outcome":"allow"}');
INSERT INTO stepgate_sample.events VALUES (1, 7, 752, 1798863791190670, 'call_started', 1, '\303\361j\365\036Az\305\231\3620+\215\224\337\302\216\264gv\346"X$\235\277\357\372O{\306\032', '{"call":"call_0_0","attempt":1,"repeatable":true}');
INSERT INTO stepgate_sample.events VALUES (1, 8, 754, 1798863791201827, 'call_finished', 1, '\004\201\265*_/dK\214\304%''\267B\000\013\365\242(\370\037_}\0377\325"\265\000\310\000Y', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"json":{"city":"Z\303\274rich","order":"A17"}}]}');
INSERT INTO stepgate_sample.events VALUES (1, 9, 755, 1798863791221309, 'attempt_reserved', 1, '\270\002\207$V\265\265fw3\223\005\027\274^l\010\256\\\307\363"/\301l\332X\216\311\227)\365', '{"attempt":2,"provider":"scripted","model":"scripted","reserved":{"input_tokens":209,"output_tokens":0,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 10, 756, 1798863791231225, 'attempt_settled', 1, '\330\001AsCm#\267=\361j]\235\036\353D7k7\\\020\035\011\205\031\377a\234Q\342\365\211', '{"attempt":2,"end":"answered","reserved":{"input_tokens":209,"output_tokens":0,"cost_micros":0},"charged":{"input_tokens":209,"output_tokens":4,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 11, 756, 1798863791232076, 'decided', 1, '\336\213\271\334\014\365F\231\3114G\234\367^K\370\264\240\317\262PG\217\347\003x\234\327\022\237\024\321', '{"step":1,"heard":0,"decision":{"origin":"model","text":"It has shipped.","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (1, 12, 756, 1798863791232198, 'run_ended', 1, '\254\327\017~\215\363\033\346L\306ug\337\314\225\346\367G\340\031\344\220\345\260)\245\367\001|l\022\232', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (2, 1, 765, 1798863791378231, 'run_started', 1, '\207\227\200\301\203L\264\010\236\336/\322"\206\033\222!\2220\211\350\306?9\345\011\344%\300\000.\034', '{"goal":"lookup","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"06c00dc68883128f42203f05","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (2, 2, 765, 1798863791378231, 'lease_taken', 1, ',de \261\336Y\212\004\226"t\370*\266\016"\2501\336bA\005\204\305\330\2061\203g\0254', '{"holder":"pid-26333#72c086be8b9fe264d0b3","fence":1}');
INSERT INTO stepgate_sample.events VALUES (2, 3, 765, 1798863791378231, 'decided', 1, '\376Sz%q\011\3311\322\251\366U\010\377\321\320\371JB\240\260->g\014\2732\225\307G\273\250', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"lookup","args":"{\\"order\\":\\"A17\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (2, 4, 767, 1798863791412488, 'call_judged', 1, '\347\336\011\332\330\202\343\213\342\356_\334\242\246\267\012\227x\345\330\303\304[\005#k=\276\013\304\015n', '{"call":"call_0_0","effect":"read_only","untrusted":true,"spec":"ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59","program":"1c646bf28f13f60b793897151df8c71394644731da5dc3d8d6f8107aca9bd4bf","policy":"rules:d41558051b9ce18d","outcome":"allow","scope_seen":{"until":0}}');
INSERT INTO stepgate_sample.events VALUES (2, 5, 767, 1798863791412806, 'call_started', 1, '\202\367@\230\035&,ow\004\244}\343B7\361\256]T\223U\335\220\373\227\032\356\257\220\323\027\233', '{"call":"call_0_0","attempt":1,"repeatable":true,"scope_entry":0}');
INSERT INTO stepgate_sample.events VALUES (2, 6, 768, 1798863791427107, 'call_finished', 1, 'L\304\250\242\210+1\235\343\314i2{\370\222z:\261\246\333\353Gxw*\236\206\032{\314\343\230', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"json":{"order":"A17"}}]}');
INSERT INTO stepgate_sample.events VALUES (2, 7, 769, 1798863791436441, 'decided', 1, '\205\365\336\261D\015\357^R\352\275\235[\016&\355\024\\\323\372\320y\025\245R@.\236P\373\355?', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (2, 8, 769, 1798863791436529, 'run_ended', 1, '\233\270\343\320\036\313\206PZ\234\302\250\341\256\233U_3\205\365\325\254\210\213L5\365?\366\220\030\352', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (3, 1, 774, 1798863791457694, 'run_started', 1, '\027.\250\247\335\013\306Y\346\234\330\324\027\240\225\361\323kMv\004\205$''e\363\276\332:\035l\214', '{"goal":"bank_statement","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"1744e9b1d5b02e3c86cae5d5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (3, 2, 774, 1798863791457694, 'lease_taken', 1, '\364\025\277\372\237\032R\362\221\210e\315\362X\035\254\024\252K\231\255)\375\351\350\342\311I\205c:y', '{"holder":"pid-26333#8d3800c09c5c0bff760f","fence":1}');
INSERT INTO stepgate_sample.events VALUES (3, 3, 774, 1798863791457694, 'decided', 1, '\027\224I\375\265\3067\275\027h;K\235h\017\005\005\200\337\011\357k\270\314B\236Y|}\301\377\003', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_statement","args":"{}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (3, 4, 775, 1798863791480820, 'call_judged', 1, '\203w\215r\205L\256\030\2307\330xM\331}\224\377\024\023\316\336\033\324\202\3003\250\027\315\340\264\366', '{"call":"call_0_0","effect":"read_only","untrusted":true,"spec":"8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","policy":"rules:d41558051b9ce18d","outcome":"allow","scope_seen":{"until":1}}');
INSERT INTO stepgate_sample.events VALUES (3, 5, 775, 1798863791481201, 'call_started', 1, ':nJ\272\2201\210\306*\001\017HuE\244\225K\316\314p\020\023%\031\227\301\034\026c\314|o', '{"call":"call_0_0","attempt":1,"repeatable":true,"scope_entry":1}');
INSERT INTO stepgate_sample.events VALUES (3, 6, 777, 1798863791504425, 'call_finished', 1, '\350}\336S\206n\027W\353\344w\036U\314=\011\017g\302r{\027*\2265\332\247\332;\274|M', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"frozen 00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"}]}');
INSERT INTO stepgate_sample.events VALUES (3, 7, 778, 1798863791516374, 'decided', 1, '7\015\305\345\216\3618f\371\231(\332\365\330\331\313\002\327\350~L\320d$=\020S=''&\231\337', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (3, 8, 778, 1798863791516478, 'run_ended', 1, ':\223m\275)\350V\247\000\014\001\236\351\230\343M!\335\242[\2030O\214 \246^_\377\003\244\371', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (4, 1, 785, 1798863791529898, 'run_started', 1, '\272\302\366\2211K\247\377\271\327w\222\214\374l\222z#\325{\311Z\363\021g\235\256\212\323\335Y\257', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"99ef9ee610aeb7f5b82f56c5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (4, 2, 785, 1798863791529898, 'lease_taken', 1, 'K\222\314F\306j\224\250\202w\361\302\015\250\001\204\365Ad#\326KPOBOt\272\012k\373\370', '{"holder":"pid-26333#92ea8cc8777c5ac0c3f0","fence":1}');
INSERT INTO stepgate_sample.events VALUES (4, 3, 785, 1798863791529898, 'decided', 1, '\261\322Y=\376\330\247\371^\3779\262tw\337\263p\372\222\363\177\211\321\027\363H\305\375Bq\323t', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":10,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (4, 4, 797, 1798863791579348, 'call_judged', 1, '\356\316\250u\375d:?\346\364\245\177&\347i\324\001\002|\320!my\034\357\320Z\031\211\240f\223', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","policy":"rules:d41558051b9ce18d","outcome":"allow","rule":"small","caps":[{"name":"cap","amount":"10","used":"0","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":2}}');
INSERT INTO stepgate_sample.events VALUES (4, 5, 797, 1798863791581977, 'call_started', 1, '\365\246\202`\305''I\015\344epo\021\275U4\276\221\363}\332\026g\272\010\335\306\346\210\270\207\236', '{"call":"call_0_0","attempt":1,"scope_entry":2,"charges":{"c3742e2586d30c4b":{"key":"67ec4cfa5a08ee3f","amount":"10"}}}');
INSERT INTO stepgate_sample.events VALUES (4, 6, 798, 1798863791605109, 'call_finished', 1, 'P\200!~\271lH2\303>s(\272\304G\233\010\235h\244>{\237yq]\2346]\030\310\207', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid\\n"}]}');
INSERT INTO stepgate_sample.events VALUES (4, 7, 798, 1798863791607601, 'decided', 1, '\326,g\370\2442\332\210\276\202\256\226?rUF\276\000\275\030{\011#\36118ti\003\341\021\376', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (4, 8, 798, 1798863791607698, 'run_ended', 1, '^v\226,K&\222\025c\240!\377H\212C\316#S}Q\000\205\312N.\364\234\263f\372\000\313', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (5, 1, 799, 1798863791621553, 'run_started', 1, '\036\032\230\213(\026\323JyXz\233Z\036\231\355\371\263\370\300\221\250P\201\261\373<HD\255\310\346', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"13f6460f684ce0454f0f6afd","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (5, 2, 799, 1798863791621553, 'lease_taken', 1, '\3529\020\007\223\335\221\2675u\033\017\275y\270\000N\007\356]\216\217\205\027\230\313U \361D\256\206', '{"holder":"pid-26333#8b3bef96e20151c68692","fence":1}');
INSERT INTO stepgate_sample.events VALUES (5, 3, 799, 1798863791621553, 'decided', 1, '\360`\015\273\233O}q\322\325\226k`\030\026\017AyqZ\377\023\321z\317\227\237\357\305$\324`', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":20,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (5, 4, 801, 1798863791627379, 'call_judged', 1, '}\250B\350\267[\206\222\356>K\021\336\363]+T\242\267\374o\021ZV\354\2166ny\230\270F', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","policy":"rules:d41558051b9ce18d","outcome":"allow","rule":"small","caps":[{"name":"cap","amount":"20","used":"10","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":3}}');
INSERT INTO stepgate_sample.events VALUES (5, 5, 801, 1798863791628022, 'call_started', 1, '\257\037\314\323v\266\354\323/\313j\232;&\013\277\025\177\335\356]\246\363\361\222\243~\366\225J\3406', '{"call":"call_0_0","attempt":1,"scope_entry":3,"charges":{"c3742e2586d30c4b":{"key":"67ec4cfa5a08ee3f","amount":"20"}}}');
INSERT INTO stepgate_sample.events VALUES (5, 6, 802, 1798863791663476, 'call_finished', 1, 'l\371\222m|\346\321p\222\\\342\3361@\007\314u[\242\261\005r&\220t\346/\213FH\263\334', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid"}]}');
INSERT INTO stepgate_sample.events VALUES (5, 7, 804, 1798863791671261, 'decided', 1, '\270\035;6g\032^\2728Ie\324\016\223E\016\013\026Hy@\023\225\022y@\232m\326\333\241\224', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (5, 8, 804, 1798863791671371, 'run_ended', 1, 'i\357\267z]\267tP\017\327j\207X\261\032Zh\0170\007\354)7\356\237S.\230\267\253\253o', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (6, 1, 812, 1798863791712350, 'run_started', 1, '\220\007\003\012*\334\254\005\231\026\317@\227k\223)\354M\341\234\333R\211\252\203*\014`\316\214\240!', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"c3a78a3954e2ced04a54ff11","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (6, 2, 812, 1798863791712350, 'lease_taken', 1, '\320\266\236\220\341\015\015@\\\253D\237\220D\237(Di\235*/r\031-u\207\016 U\257\365\002', '{"holder":"pid-26333#7d495f39f7adf2da45af","fence":1}');
INSERT INTO stepgate_sample.events VALUES (6, 3, 812, 1798863791712350, 'decided', 1, '3\037\002\316\261_e?\273\254\360(\324\021\343\026T\021\377q\011\347=\332wX\212Pe}_\336', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":25,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (6, 4, 817, 1798863791732902, 'call_judged', 1, '/\264\357\231[u\3633\233\217\373i6\341\216\250\244\227\017?\340\261mGb\365]\367\223\014\204]', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","policy":"rules:d41558051b9ce18d","outcome":"allow","rule":"small","caps":[{"name":"cap","amount":"25","used":"30","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":4}}');
INSERT INTO stepgate_sample.events VALUES (6, 5, 817, 1798863791743344, 'call_started', 1, 'RP\257Z\037\210.\223o~a\230\233\333\233P\241\203|\225\325tV\335\343\003\340\262y\214em', '{"call":"call_0_0","attempt":1,"scope_entry":4,"charges":{"c3742e2586d30c4b":{"key":"67ec4cfa5a08ee3f","amount":"25"}}}');
INSERT INTO stepgate_sample.events VALUES (6, 6, 821, 1798863791775788, 'call_finished', 1, '_^\236\325\266\007fo\232\336b\373\366\371|\240 $\246yh>\363f\241\0110\252\315\013\205\264', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid"}]}');
INSERT INTO stepgate_sample.events VALUES (6, 7, 821, 1798863791777144, 'decided', 1, '\205\263/\014n\033\243\323\244t\271\363\307\002\337,:P\037!\254P\347\324\307R\343\222\364\352\340(', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (6, 8, 821, 1798863791777223, 'run_ended', 1, 'E\223\336\233|\220\001\217\227\211\362\006\344\252\273''\206\362  \372vL\227U\005E.Y\355L\267', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (8, 1, 841, 1798863791912010, 'run_started', 1, '\254\325N^x$\\e\242?\020\256\025\367t\023B\366\210\004\266\3019\306\347VCV1J6r', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"ae4ecaf70378f48a381ff50b","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (8, 2, 841, 1798863791912010, 'lease_taken', 1, '\267\342\177\374\326\246\302\010\037\261\306\374|\261o\347K\010\322\\\002q\205\334T\020\315]e\256\251\333', '{"holder":"pid-26333#3b35a1669f76b66828de","fence":1}');
INSERT INTO stepgate_sample.events VALUES (8, 3, 841, 1798863791912010, 'decided', 1, 'E\353\000\2767m\357\311\267\351\027/\313\225|=\211\220&\3740qy\302k\215a\243]\243\020M', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":61,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (8, 4, 842, 1798863791944594, 'call_judged', 1, '\013o\344\210X''\202"\000\015\356\206<\315\200]\242\245\246\006\352&\261g\022\341;\213#\343\267e', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","policy":"rules:d41558051b9ce18d","outcome":"require_approval","approval_hash":"8609dabce41632bc80c99dd1080b6104996f211dd269f14e5ce58018a787eda1","caps":[{"name":"cap","amount":"61","used":"85","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":6}}');
INSERT INTO stepgate_sample.events VALUES (8, 5, 842, 1798863791944594, 'approval_requested', 1, 'B06\012\241\252.VS,?\210\257\217^#8\233i\322\240?\241\374\314\376i,?@:\023', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","questions":[{"rule":""}]},"hash":"8609dabce41632bc80c99dd1080b6104996f211dd269f14e5ce58018a787eda1","expires_at":"2227-01-04T04:23:11.944594Z"}');
INSERT INTO stepgate_sample.events VALUES (8, 6, 842, 1798863791946578, 'lease_released', 1, '\204\004\234\034U^\034\266\\\205\270\324\\\251j:\243khX\323$\202\025\226\240\024Rk\270~\025', '{}');
INSERT INTO stepgate_sample.events VALUES (9, 1, 848, 1798863791997954, 'run_started', 1, 'M\305O \232\016\351X\217\260\3208\022''+\225O\015A\210I\324\273\006\017\363N\257\021\356\336\027', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"bd9b14ae631ad4e07cc12d6a","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (9, 2, 848, 1798863791997954, 'lease_taken', 1, 'B\015\360ixo\032\263)\017\2375?\332\341\017\306\254\335R\341b\324\006\346\310\005\037g\207j@', '{"holder":"pid-26333#1297ee9fd8c2c2bc052b","fence":1}');
INSERT INTO stepgate_sample.events VALUES (9, 3, 848, 1798863791997954, 'decided', 1, '\306\004\001\312\361V\327\301\2358w\313\032$`\221 sw\232\306\346!\036 Wb^\030\333\023\357', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":62,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (9, 4, 854, 1798863792018739, 'call_judged', 1, '\202\336\263D\244O\327\244\254\002\025\026j\013o\001Q;\203\303\021\330\336\027\0138\3523e(X\221', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","policy":"rules:d41558051b9ce18d","outcome":"require_approval","approval_hash":"21155597701fd8969017058ac65eeb50afb186f1224ea2595fca379684085c26","caps":[{"name":"cap","amount":"62","used":"85","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":6}}');
INSERT INTO stepgate_sample.events VALUES (9, 5, 854, 1798863792018739, 'approval_requested', 1, '\350Y\307\266SK(i\371y\260\030\317.\276\350\235Zs\214\302fH\364&_\267>)"\337\234', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","questions":[{"rule":""}]},"hash":"21155597701fd8969017058ac65eeb50afb186f1224ea2595fca379684085c26","expires_at":"2227-01-04T04:23:12.018739Z"}');
INSERT INTO stepgate_sample.events VALUES (9, 6, 854, 1798863792019727, 'lease_released', 1, 'T0\211,(:\273j\313$\011\014[\274Y\037\034]\202ai<\201\254\217x\332\267\376a\226\250', '{}');
INSERT INTO stepgate_sample.events VALUES (10, 4, 869, 1798863792095997, 'call_judged', 1, 'a?\325\204\370\323\025\346~\02185\372\340\012\013\247v\020GG\272\366S\246\373lm\311\315]\336', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","policy":"rules:d41558051b9ce18d","outcome":"require_approval","approval_hash":"7c5176364e5e2a79f51dd5a6053cfa926362c62fe3bfa8c2e1540d11248a5b47","caps":[{"name":"cap","amount":"63","used":"85","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":6}}');
INSERT INTO stepgate_sample.events VALUES (10, 5, 869, 1798863792095997, 'approval_requested', 1, '\177-!\335x\321<*\247\206\305\345\203\177\007\005\357;\030e\362\036X4\336/\224\230{Y\2143', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","questions":[{"rule":""}]},"hash":"7c5176364e5e2a79f51dd5a6053cfa926362c62fe3bfa8c2e1540d11248a5b47","expires_at":"2227-01-04T04:23:12.095997Z"}');
INSERT INTO stepgate_sample.events VALUES (10, 6, 869, 1798863792097006, 'lease_released', 1, '\227\037r)\354\273D\217\024=\353\220\346\375\305\304\350\002]\322\207s\317@\213FtrjE\206\317', '{}');
INSERT INTO stepgate_sample.events VALUES (10, 1, 868, 1798863792079462, 'run_started', 1, '\262\324\0300\311\377L\232T\352\000<\301R\262\213\001\006P\206\345\037\206\257+\315\351[l6\012P', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"cc139cd90ceffffecf9ac0a5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (10, 2, 868, 1798863792079462, 'lease_taken', 1, '\034@\345o\035y.\220kPn\334\3626_7\322\272y\344\002\311T\373!,\24078\011<\026', '{"holder":"pid-26333#9456fbde07290aa34290","fence":1}');
INSERT INTO stepgate_sample.events VALUES (10, 3, 868, 1798863792079462, 'decided', 1, ']y\344L\224\276\373Uk\0117!\016\0057\031\213\336\272\373\005w\023\223\324\263?\361{\264\301\214', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":63,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (11, 1, 874, 1798863792145927, 'run_started', 1, '\202\000}\305my\2310(\2246\272\240\204\006\250\011-\235['')#4\00462\24159\304\267', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.host":"host","stepgate.proxy.key":"3e2214f2167d9ac827985b15","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (11, 2, 874, 1798863792145927, 'lease_taken', 1, 'Q\273\260Jb\331x\03380\267\346\010\334P|A\244\306\001\276\240\202Ui\320\027\303\000\245\214\020', '{"holder":"pid-26333#305c50361ec79b72a09d","fence":1}');
INSERT INTO stepgate_sample.events VALUES (11, 3, 874, 1798863792145927, 'decided', 1, '\344\0329\270\312>\245\036\303w_$ov2-j[H\015B\350\237v\325\373K\227\200\321(y', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":64,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (11, 4, 877, 1798863792154293, 'call_judged', 1, '\342t\237J\202\353\253\353\226\354W\306\360Z\263\2177e\341\252 \231.\266\334\314qK\006\344\335\\', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","policy":"rules:d41558051b9ce18d","outcome":"require_approval","approval_hash":"87031f1d45ba92df1f8888a5a51565ad2e1b3a5642ad56049869240b63d98f45","caps":[{"name":"cap","amount":"64","used":"85","max":"500","cap":"c3742e2586d30c4b","key":"67ec4cfa5a08ee3f"}],"scope_seen":{"until":6}}');
INSERT INTO stepgate_sample.events VALUES (11, 5, 877, 1798863792154293, 'approval_requested', 1, '\235\206\366\244\006H`j%0c~!|\002a0\230Y\031T\205D\270]\030\357g\272\256o\023', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","questions":[{"rule":""}]},"hash":"87031f1d45ba92df1f8888a5a51565ad2e1b3a5642ad56049869240b63d98f45","expires_at":"2227-01-04T04:23:12.154293Z"}');
INSERT INTO stepgate_sample.events VALUES (11, 6, 877, 1798863792155204, 'lease_released', 1, '\241\317/\220>?\003\275\201GU\222\235''~\327H\011\231\021\275\345\205\363\317\211\237F,14K', '{}');
INSERT INTO stepgate_sample.events VALUES (8, 7, 890, 1798863792481255, 'approval_voted', 1, '_\0049\233\036\266@\307\215\373\036x\357\001\206\365=\276r\255\033z\327\3442VRf\267\251S\314', '{"approval":"ap_0_0","hash":"8609dabce41632bc80c99dd1080b6104996f211dd269f14e5ce58018a787eda1","by":"operator"}');
INSERT INTO stepgate_sample.events VALUES (9, 7, 896, 1798863792692324, 'approval_voted', 1, 'R\266\2105\312\237B}$\217\247-\304\215\304t#}\277^\346f\302\327\227\347d\340\034&|\270', '{"approval":"ap_0_0","hash":"21155597701fd8969017058ac65eeb50afb186f1224ea2595fca379684085c26","by":"operator"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974', 1, 0, '{"name":"lookup","description":"Looks an order up.","effect":"read_only","schema":{"properties":{"order":{"type":"string"},"city":{"type":"string"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('tools/570db72b4d83b834ae2cc56ff9540c4d3051ea9555938e2d3cf7ef53e9ce832d', 1, 0, '["67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2', 1, 0, '{"name":"bank_pay","description":"Pays an account.","effect":"remote_mutation","schema":{"properties":{"amount":{"type":"integer"},"to":{"type":"string"}},"required":["to","amount"],"type":"object"},"timeout_ms":121000,"recovery":"ask","terminal":false,"binding":"56aeb58c5657f60a065485c88f240dab54cb7762343718ffaa7590634d51c050","foreign_schema":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf', 1, 0, '{"name":"bank_statement","description":"Lists the bookings.","effect":"read_only","schema":{"type":"object"},"timeout_ms":121000,"recovery":"ask","terminal":false,"binding":"65c6d6cb0a76a826a94d210143448837e8c295af56703c30fbbd5ea60f33ecfa","foreign_schema":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59', 1, 0, '{"name":"lookup","description":"","effect":"read_only","schema":{"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c', 1, 0, '{"name":"refund","description":"","effect":"remote_mutation","schema":{"properties":{"to":{"type":"string"},"amount":{"type":"integer"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('tools/9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2', 1, 0, '["ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59","eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/lookup/00000000000000000000', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000000', 2, 0, '{"entry":0,"run":"06c00dc68883128f42203f05-0","call":"call_0_0","tool":"lookup","effect":"read_only","args":{"order":"A17"},"at":"2027-01-02T04:23:11.412806Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"json":{"order":"A17"}}],"run_created_at":"2027-01-02T04:23:11.378231Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/bank_statement/00000000000000000001', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/bank_pay/00000000000000000004', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000001', 2, 0, '{"entry":1,"run":"1744e9b1d5b02e3c86cae5d5-0","call":"call_0_0","tool":"bank_statement","effect":"read_only","args":{},"at":"2027-01-02T04:23:11.481201Z","status":"succeeded","may_have_effect":true,"untrusted":true,"run_created_at":"2027-01-02T04:23:11.457694Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('caps', 1, 0, '{"c3742e2586d30c4b":{"name":"cap","tools":["bank_pay","refund"],"reach":null}}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000002', 2, 0, '{"entry":2,"run":"99ef9ee610aeb7f5b82f56c5-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":10,"to":"AC-12"},"at":"2027-01-02T04:23:11.581977Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"text":"paid\\n"}],"run_created_at":"2027-01-02T04:23:11.529898Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/count', 3, 0, '{"counted":{"since":"1970-01-01T00:00:00.000000Z"}}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/charge/67ec4cfa5a08ee3f/001798863791581977/99ef9ee610aeb7f5b82f56c5-0/5', 1, 0, '{"key":"67ec4cfa5a08ee3f","at":"2027-01-02T04:23:11.581977Z","run":"99ef9ee610aeb7f5b82f56c5-0","position":5,"amount":"10","counts":true,"revision":5}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/refund/00000000000000000002', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/charge/67ec4cfa5a08ee3f/001798863791628022/13f6460f684ce0454f0f6afd-0/5', 1, 0, '{"key":"67ec4cfa5a08ee3f","at":"2027-01-02T04:23:11.628022Z","run":"13f6460f684ce0454f0f6afd-0","position":5,"amount":"20","counts":true,"revision":5}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/total/67ec4cfa5a08ee3f', 4, 0, '{"amount":"85","since":"1970-01-01T00:00:00.000000Z","newest":"2027-01-02T04:23:11.809611Z"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/bank_pay/00000000000000000003', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tool/refund/00000000000000000005', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000003', 2, 0, '{"entry":3,"run":"13f6460f684ce0454f0f6afd-0","call":"call_0_0","tool":"bank_pay","effect":"remote_mutation","args":{"amount":20,"to":"AC-12"},"at":"2027-01-02T04:23:11.628022Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"text":"paid"}],"run_created_at":"2027-01-02T04:23:11.621553Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000004', 2, 0, '{"entry":4,"run":"c3a78a3954e2ced04a54ff11-0","call":"call_0_0","tool":"bank_pay","effect":"remote_mutation","args":{"amount":25,"to":"AC-12"},"at":"2027-01-02T04:23:11.743344Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"text":"paid"}],"run_created_at":"2027-01-02T04:23:11.712350Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('proxy/waiting/shop', 4, 0, '["ae4ecaf70378f48a381ff50b-0","bd9b14ae631ad4e07cc12d6a-0","cc139cd90ceffffecf9ac0a5-0","3e2214f2167d9ac827985b15-0"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/charge/67ec4cfa5a08ee3f/001798863791743344/c3a78a3954e2ced04a54ff11-0/5', 1, 0, '{"key":"67ec4cfa5a08ee3f","at":"2027-01-02T04:23:11.743344Z","run":"c3a78a3954e2ced04a54ff11-0","position":5,"amount":"25","counts":true,"revision":5}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('cap/c3742e2586d30c4b/charge/67ec4cfa5a08ee3f/001798863791809611/a4158aa45e6a061104827905-0/5', 1, 0, '{"key":"67ec4cfa5a08ee3f","at":"2027-01-02T04:23:11.809611Z","run":"a4158aa45e6a061104827905-0","position":5,"amount":"30","counts":true,"revision":5}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/tail', 6, 0, '{"next":6,"open":[5],"latest":"2027-01-02T04:23:11.809611Z"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000005', 3, 0, '{"entry":5,"run":"a4158aa45e6a061104827905-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":30},"at":"2027-01-02T04:23:11.809611Z","status":"succeeded","may_have_effect":true,"untrusted":true,"pruned_to":{"args":{"only":{"amount":"all"}}},"run_created_at":"2027-01-02T04:23:11.793833Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/place', 12, 0, '{"cursor":"877.11.6","reached":"2027-01-02T04:23:12.155204Z","ignore_before":null}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798863797013176/msg_ede7aa4ee395749107f1b67905ed7fd4', 1, 0, '{"id":"msg_ede7aa4ee395749107f1b67905ed7fd4","run":"ae4ecaf70378f48a381ff50b-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2027-01-02T04:23:11.944594Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"ae4ecaf70378f48a381ff50b-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"refund\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.host\\":\\"host\\",\\"stepgate.proxy.key\\":\\"ae4ecaf70378f48a381ff50b\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2027-01-02T04:23:11.912010Z\\",\\"updated_at\\":\\"2027-01-02T04:23:11.946578Z\\",\\"deadline\\":\\"2227-01-04T04:23:11.944594Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"ae4ecaf70378f48a381ff50b-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"8609dabce41632bc80c99dd1080b6104996f211dd269f14e5ce58018a787eda1\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"refund\\",\\"spec\\":\\"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c\\",\\"program\\":\\"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d\\",\\"args\\":{\\"amount\\":61,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"may_remember\\":[{\\"remember\\":\\"command\\",\\"allows\\":\\"`refund` with the very same arguments: {\\\\\\"amount\\\\\\":61,\\\\\\"to\\\\\\":\\\\\\"AC-12\\\\\\"}\\"},{\\"remember\\":\\"args.amount\\",\\"allows\\":\\"`refund` where `amount` is 61\\"},{\\"remember\\":\\"args.to\\",\\"allows\\":\\"`refund` where `to` is AC-12\\"},{\\"remember\\":\\"tool\\",\\"allows\\":\\"any call of `refund`\\"}],\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2027-01-02T04:23:11.944594Z\\",\\"expires_at\\":\\"2227-01-04T04:23:11.944594Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:44933/runs/ae4ecaf70378f48a381ff50b-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798863797059229/msg_0174627c5f46e48d9a7235a2cc8d292a', 1, 0, '{"id":"msg_0174627c5f46e48d9a7235a2cc8d292a","run":"bd9b14ae631ad4e07cc12d6a-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2027-01-02T04:23:12.018739Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"bd9b14ae631ad4e07cc12d6a-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"bank_pay\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.host\\":\\"host\\",\\"stepgate.proxy.key\\":\\"bd9b14ae631ad4e07cc12d6a\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2027-01-02T04:23:11.997954Z\\",\\"updated_at\\":\\"2027-01-02T04:23:12.019727Z\\",\\"deadline\\":\\"2227-01-04T04:23:12.018739Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"bd9b14ae631ad4e07cc12d6a-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"21155597701fd8969017058ac65eeb50afb186f1224ea2595fca379684085c26\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"bank_pay\\",\\"spec\\":\\"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2\\",\\"program\\":\\"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22\\",\\"args\\":{\\"amount\\":62,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"may_remember\\":[{\\"remember\\":\\"command\\",\\"allows\\":\\"`bank_pay` with the very same arguments: {\\\\\\"amount\\\\\\":62,\\\\\\"to\\\\\\":\\\\\\"AC-12\\\\\\"}\\"},{\\"remember\\":\\"args.amount\\",\\"allows\\":\\"`bank_pay` where `amount` is 62\\"},{\\"remember\\":\\"args.to\\",\\"allows\\":\\"`bank_pay` where `to` is AC-12\\"},{\\"remember\\":\\"tool\\",\\"allows\\":\\"any call of `bank_pay`\\"}],\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2027-01-02T04:23:12.018739Z\\",\\"expires_at\\":\\"2227-01-04T04:23:12.018739Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:44933/runs/bd9b14ae631ad4e07cc12d6a-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798863797170233/msg_9b91c48d3cda0cd6131b460604f88af6', 1, 0, '{"id":"msg_9b91c48d3cda0cd6131b460604f88af6","run":"cc139cd90ceffffecf9ac0a5-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2027-01-02T04:23:12.095997Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"cc139cd90ceffffecf9ac0a5-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"refund\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.host\\":\\"host\\",\\"stepgate.proxy.key\\":\\"cc139cd90ceffffecf9ac0a5\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2027-01-02T04:23:12.079462Z\\",\\"updated_at\\":\\"2027-01-02T04:23:12.097006Z\\",\\"deadline\\":\\"2227-01-04T04:23:12.095997Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"cc139cd90ceffffecf9ac0a5-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"7c5176364e5e2a79f51dd5a6053cfa926362c62fe3bfa8c2e1540d11248a5b47\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"refund\\",\\"spec\\":\\"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c\\",\\"program\\":\\"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d\\",\\"args\\":{\\"amount\\":63,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"may_remember\\":[{\\"remember\\":\\"command\\",\\"allows\\":\\"`refund` with the very same arguments: {\\\\\\"amount\\\\\\":63,\\\\\\"to\\\\\\":\\\\\\"AC-12\\\\\\"}\\"},{\\"remember\\":\\"args.amount\\",\\"allows\\":\\"`refund` where `amount` is 63\\"},{\\"remember\\":\\"args.to\\",\\"allows\\":\\"`refund` where `to` is AC-12\\"},{\\"remember\\":\\"tool\\",\\"allows\\":\\"any call of `refund`\\"}],\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2027-01-02T04:23:12.095997Z\\",\\"expires_at\\":\\"2227-01-04T04:23:12.095997Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:44933/runs/cc139cd90ceffffecf9ac0a5-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798863797226890/msg_f6122b960d63410e4ca1f310f104aa47', 1, 0, '{"id":"msg_f6122b960d63410e4ca1f310f104aa47","run":"3e2214f2167d9ac827985b15-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2027-01-02T04:23:12.154293Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"3e2214f2167d9ac827985b15-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"bank_pay\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.host\\":\\"host\\",\\"stepgate.proxy.key\\":\\"3e2214f2167d9ac827985b15\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2027-01-02T04:23:12.145927Z\\",\\"updated_at\\":\\"2027-01-02T04:23:12.155204Z\\",\\"deadline\\":\\"2227-01-04T04:23:12.154293Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"3e2214f2167d9ac827985b15-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"87031f1d45ba92df1f8888a5a51565ad2e1b3a5642ad56049869240b63d98f45\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"bank_pay\\",\\"spec\\":\\"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2\\",\\"program\\":\\"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22\\",\\"args\\":{\\"amount\\":64,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"may_remember\\":[{\\"remember\\":\\"command\\",\\"allows\\":\\"`bank_pay` with the very same arguments: {\\\\\\"amount\\\\\\":64,\\\\\\"to\\\\\\":\\\\\\"AC-12\\\\\\"}\\"},{\\"remember\\":\\"args.amount\\",\\"allows\\":\\"`bank_pay` where `amount` is 64\\"},{\\"remember\\":\\"args.to\\",\\"allows\\":\\"`bank_pay` where `to` is AC-12\\"},{\\"remember\\":\\"tool\\",\\"allows\\":\\"any call of `bank_pay`\\"}],\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2027-01-02T04:23:12.154293Z\\",\\"expires_at\\":\\"2227-01-04T04:23:12.154293Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:44933/runs/3e2214f2167d9ac827985b15-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('pruned/a4158aa45e6a061104827905-0/1798863791793833', 1, 0, '{"last":{"run":"a4158aa45e6a061104827905-0","created_at":"2027-01-02T04:23:11.793833Z","events":8,"hash":"dde88e7e3f6036cc9d14ad4e015b05b605e89281229be081fa1067f178aee231"},"by":"operator","at":"2027-01-02T04:23:13.133515Z","acted_until":"2027-01-02T04:23:11.843080Z","seal":"5fc671995cee35031c9fef169bf115fc4d5a051a5a03fbb8c2860e8a2cc4311d","owners":["8d8d28c28fa73af2","0531cbb9047e36c2","7271164776a50083","2492ecee19c867bb"]}');
INSERT INTO stepgate_sample.labels VALUES (2, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (2, 'stepgate.proxy.key', '06c00dc68883128f42203f05');
INSERT INTO stepgate_sample.labels VALUES (2, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.key', '1744e9b1d5b02e3c86cae5d5');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (4, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (4, 'stepgate.proxy.key', '99ef9ee610aeb7f5b82f56c5');
INSERT INTO stepgate_sample.labels VALUES (4, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (5, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (5, 'stepgate.proxy.key', '13f6460f684ce0454f0f6afd');
INSERT INTO stepgate_sample.labels VALUES (5, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (6, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (6, 'stepgate.proxy.key', 'c3a78a3954e2ced04a54ff11');
INSERT INTO stepgate_sample.labels VALUES (6, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (8, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (8, 'stepgate.proxy.key', 'ae4ecaf70378f48a381ff50b');
INSERT INTO stepgate_sample.labels VALUES (8, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (9, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (9, 'stepgate.proxy.key', 'bd9b14ae631ad4e07cc12d6a');
INSERT INTO stepgate_sample.labels VALUES (9, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (10, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (10, 'stepgate.proxy.key', 'cc139cd90ceffffecf9ac0a5');
INSERT INTO stepgate_sample.labels VALUES (10, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (11, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (11, 'stepgate.proxy.key', '3e2214f2167d9ac827985b15');
INSERT INTO stepgate_sample.labels VALUES (11, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.open_approvals OVERRIDING SYSTEM VALUE VALUES (3, 10, 'ap_0_0', '{"id":"ap_0_0","run":"cc139cd90ceffffecf9ac0a5-0","kind":"remote_mutation","status":"pending","hash":"7c5176364e5e2a79f51dd5a6053cfa926362c62fe3bfa8c2e1540d11248a5b47","call":"call_0_0","tool":"refund","spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","program":"14515bf33f44e15e19ce71107cd7fcbc12aa9aa2739a18e490b265988245ea4d","args":{"amount":63,"to":"AC-12"},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"may_remember":[{"remember":"command","allows":"`refund` with the very same arguments: {\\"amount\\":63,\\"to\\":\\"AC-12\\"}"},{"remember":"args.amount","allows":"`refund` where `amount` is 63"},{"remember":"args.to","allows":"`refund` where `to` is AC-12"},{"remember":"tool","allows":"any call of `refund`"}],"votes":[],"rejection":null,"requested_at":"2027-01-02T04:23:12.095997Z","expires_at":"2227-01-04T04:23:12.095997Z"}');
INSERT INTO stepgate_sample.open_approvals OVERRIDING SYSTEM VALUE VALUES (4, 11, 'ap_0_0', '{"id":"ap_0_0","run":"3e2214f2167d9ac827985b15-0","kind":"remote_mutation","status":"pending","hash":"87031f1d45ba92df1f8888a5a51565ad2e1b3a5642ad56049869240b63d98f45","call":"call_0_0","tool":"bank_pay","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","program":"71b43bcf89f99c6446f9a0a86f8259862c20198bb5344a9c742a09b7a10f5b22","args":{"amount":64,"to":"AC-12"},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"may_remember":[{"remember":"command","allows":"`bank_pay` with the very same arguments: {\\"amount\\":64,\\"to\\":\\"AC-12\\"}"},{"remember":"args.amount","allows":"`bank_pay` where `amount` is 64"},{"remember":"args.to","allows":"`bank_pay` where `to` is AC-12"},{"remember":"tool","allows":"any call of `bank_pay`"}],"votes":[],"rejection":null,"requested_at":"2027-01-02T04:23:12.154293Z","expires_at":"2227-01-04T04:23:12.154293Z"}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (3, '1744e9b1d5b02e3c86cae5d5-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798863791457694, NULL, NULL, NULL, NULL, 0, 778, '{"summary":{"id":"1744e9b1d5b02e3c86cae5d5-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_statement","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"1744e9b1d5b02e3c86cae5d5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.457694Z","updated_at":"2027-01-02T04:23:11.516478Z","deadline":null},"step_position":7,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (2, '06c00dc68883128f42203f05-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798863791378231, NULL, NULL, NULL, NULL, 0, 769, '{"summary":{"id":"06c00dc68883128f42203f05-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"lookup","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"06c00dc68883128f42203f05","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.378231Z","updated_at":"2027-01-02T04:23:11.436529Z","deadline":null},"step_position":7,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (1, 'recorded', 12, 'completed', 'goal_completed', NULL, 'agent', 1798863791174867, NULL, NULL, NULL, NULL, 0, 756, '{"summary":{"id":"recorded","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"It has shipped.","goal":"Where is order A17?","agent":{"name":"agent","version":"1"},"labels":{},"scope":null,"parent":null,"requester":"operator","usage":{"model_calls":2,"input_tokens":326,"output_tokens":16,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.174867Z","updated_at":"2027-01-02T04:23:11.232198Z","deadline":null},"step_position":11,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (4, '99ef9ee610aeb7f5b82f56c5-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798863791529898, NULL, NULL, NULL, NULL, 0, 798, '{"summary":{"id":"99ef9ee610aeb7f5b82f56c5-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"99ef9ee610aeb7f5b82f56c5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.529898Z","updated_at":"2027-01-02T04:23:11.607698Z","deadline":null},"step_position":7,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (5, '13f6460f684ce0454f0f6afd-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798863791621553, NULL, NULL, NULL, NULL, 0, 804, '{"summary":{"id":"13f6460f684ce0454f0f6afd-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"13f6460f684ce0454f0f6afd","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.621553Z","updated_at":"2027-01-02T04:23:11.671371Z","deadline":null},"step_position":7,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (6, 'c3a78a3954e2ced04a54ff11-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798863791712350, NULL, NULL, NULL, NULL, 0, 821, '{"summary":{"id":"c3a78a3954e2ced04a54ff11-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"c3a78a3954e2ced04a54ff11","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.712350Z","updated_at":"2027-01-02T04:23:11.777223Z","deadline":null},"step_position":7,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (8, 'ae4ecaf70378f48a381ff50b-0', 7, 'queued', NULL, NULL, 'proxy', 1798863791912010, NULL, NULL, NULL, NULL, 0, 890, '{"summary":{"id":"ae4ecaf70378f48a381ff50b-0","status":"queued","waiting_for":null,"reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"ae4ecaf70378f48a381ff50b","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.912010Z","updated_at":"2027-01-02T04:23:12.481255Z","deadline":null},"step_position":3,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (9, 'bd9b14ae631ad4e07cc12d6a-0', 7, 'queued', NULL, NULL, 'proxy', 1798863791997954, NULL, NULL, NULL, NULL, 0, 896, '{"summary":{"id":"bd9b14ae631ad4e07cc12d6a-0","status":"queued","waiting_for":null,"reason":null,"detail":null,"result":null,"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"bd9b14ae631ad4e07cc12d6a","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:11.997954Z","updated_at":"2027-01-02T04:23:12.692324Z","deadline":null},"step_position":3,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (10, 'cc139cd90ceffffecf9ac0a5-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798863792079462, 8110383792095997, NULL, NULL, NULL, 0, 869, '{"summary":{"id":"cc139cd90ceffffecf9ac0a5-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"cc139cd90ceffffecf9ac0a5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2027-01-02T04:23:12.079462Z","updated_at":"2027-01-02T04:23:12.097006Z","deadline":"2227-01-04T04:23:12.095997Z"},"step_position":3,"fence":1}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (11, '3e2214f2167d9ac827985b15-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798863792145927, 8110383792154293, NULL, NULL, NULL, 0, 877, '{"summary":{"id":"3e2214f2167d9ac827985b15-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.host":"host","stepgate.proxy.key":"3e2214f2167d9ac827985b15","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2027-01-02T04:23:12.145927Z","updated_at":"2027-01-02T04:23:12.155204Z","deadline":"2227-01-04T04:23:12.154293Z"},"step_position":3,"fence":1}');
INSERT INTO stepgate_sample.stamps VALUES (0);
INSERT INTO stepgate_sample.stepgate_format VALUES (2);
SELECT pg_catalog.setval('stepgate_sample.open_approvals_number_seq', 4, true);
SELECT pg_catalog.setval('stepgate_sample.runs_number_seq', 11, true);
ALTER TABLE ONLY stepgate_sample.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY stepgate_sample.keyed_rows
    ADD CONSTRAINT keyed_rows_pkey PRIMARY KEY (key);
ALTER TABLE ONLY stepgate_sample.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (run, key);
ALTER TABLE ONLY stepgate_sample.open_approvals
    ADD CONSTRAINT open_approvals_pkey PRIMARY KEY (number);
ALTER TABLE ONLY stepgate_sample.open_approvals
    ADD CONSTRAINT open_approvals_run_id_key UNIQUE (run, id);
ALTER TABLE ONLY stepgate_sample.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY stepgate_sample.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
CREATE INDEX events_in_order ON stepgate_sample.events USING btree (stamp, run, "position");
CREATE INDEX labels_by_value ON stepgate_sample.labels USING btree (key, value, run);
CREATE INDEX runs_by_deadline ON stepgate_sample.runs USING btree (deadline) WHERE (deadline IS NOT NULL);
CREATE INDEX runs_by_need ON stepgate_sample.runs USING btree (need, number) WHERE (need IS NOT NULL);
CREATE INDEX runs_by_reason ON stepgate_sample.runs USING btree (reason, number) WHERE (reason IS NOT NULL);
CREATE INDEX runs_by_status ON stepgate_sample.runs USING btree (status, number);
CREATE INDEX runs_for_executors ON stepgate_sample.runs USING btree (agent, number) WHERE ((status = ANY (ARRAY['queued'::text, 'running'::text])) OR ((status = 'paused'::text) AND (holder IS NOT NULL)));
ALTER TABLE ONLY stepgate_sample.labels
    ADD CONSTRAINT labels_run_fkey FOREIGN KEY (run) REFERENCES stepgate_sample.runs(number) ON DELETE CASCADE;
ALTER TABLE ONLY stepgate_sample.open_approvals
    ADD CONSTRAINT open_approvals_run_fkey FOREIGN KEY (run) REFERENCES stepgate_sample.runs(number);
