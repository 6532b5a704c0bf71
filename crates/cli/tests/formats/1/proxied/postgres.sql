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
CREATE FUNCTION stepgate_sample.advance(given_time bigint, ids text[], revisions bigint[], added bigint[], holders text[], fences bigint[], ttls bigint[], deadlines bigint[], absent text[], summaries bytea[], owners integer[], positions bigint[], times bigint[], kinds text[], versions bigint[], hashes bytea[], payloads bytea[]) RETURNS bigint[]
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
INSERT INTO stepgate_sample.events VALUES (1, 1, 738, 1798711088423537, 'run_started', 1, '\232\201\251K\320\273\0141*)"\244B\262\340\235\275\207#\301\311\214\310\325hV\\\363\007\200\304\212', '{"goal":"Where is order A17?","agent":{"name":"agent","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"570db72b4d83b834ae2cc56ff9540c4d3051ea9555938e2d3cf7ef53e9ce832d","labels":{},"context":null,"claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (1, 2, 738, 1798711088423537, 'lease_taken', 1, '\251@\322\334\024\334<\375;\327\370\353^\220\200\002\210\035i&\325\322jj\203\375,\031\315\243\241\315', '{"holder":"pid-32143#30ccad408d38303244a2","fence":1}');
INSERT INTO stepgate_sample.events VALUES (1, 3, 740, 1798711088446516, 'attempt_reserved', 1, '\375q\267\206\370\307\243k\376T\260v\327\357\253e"\302\306\310\363z\364\330\233\230\001\011\266\004\366X', '{"attempt":1,"provider":"scripted","model":"scripted","reserved":{"input_tokens":117,"output_tokens":0,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 4, 742, 1798711088500903, 'attempt_settled', 1, 'g\026\322\351\224wJ\003i\234\340\245\320m_\361\202\030\310\340\307\303\301\036g\355\033\316\276A\032\334', '{"attempt":1,"end":"answered","reserved":{"input_tokens":117,"output_tokens":0,"cost_micros":0},"charged":{"input_tokens":117,"output_tokens":12,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 5, 742, 1798711088500996, 'decided', 1, '9{v\302i\340\321\307\004\222Ag\302\313#\022O\211\011\3069M\016\371<jf\014l\200\027\003', '{"step":0,"heard":0,"decision":{"origin":"model","text":"Looking it up.","action":{"calls":[{"tool":"lookup","args":"{\\"city\\":\\"Z\303\274rich\\",\\"order\\":\\"A17\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (1, 6, 742, 1798711088501036, 'call_judged', 1, 'C\201\345\325\011\020\012\031\247\373\034\355\341\261\364\211\266\214\336+\205\215\335\254\3162\210\327\312\023\276\024', '{"call":"call_0_0","effect":"read_only","spec":"67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974","policy":"rules:3c0d7c4937e32c1a","outcome":"allow"}');
INSERT INTO stepgate_sample.events VALUES (1, 7, 742, 1798711088501301, 'call_started', 1, '5\235\243\375\014\321\270g]\350\263<%k\024\022\245Ykp\032\352|}I\202\302\212\016Y\245\242', '{"call":"call_0_0","attempt":1,"repeatable":true}');
INSERT INTO stepgate_sample.events VALUES (1, 8, 743, 1798711088508178, 'call_finished', 1, '\177\242\353\300.\212\336;\030\267q\332ym\234\343g\206%\333\344^%\214\363S\322\000\253\240xT', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"json":{"city":"Z\303\274rich","order":"A17"}}]}');
INSERT INTO stepgate_sample.events VALUES (1, 9, 743, 1798711088508564, 'attempt_reserved', 1, '\257\304\242\007\377\347\002\210\201Y\232\360R\006\340\207pA\311\324fA\251@\356\345Y\011;\250Sj', '{"attempt":2,"provider":"scripted","model":"scripted","reserved":{"input_tokens":209,"output_tokens":0,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 10, 744, 1798711088512107, 'attempt_settled', 1, '\177K\314\034ZDD\200\020\025\221\346\340\313Bn\200;:\243^&R\250\251\373\250u"_Mb', '{"attempt":2,"end":"answered","reserved":{"input_tokens":209,"output_tokens":0,"cost_micros":0},"charged":{"input_tokens":209,"output_tokens":4,"cost_micros":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 11, 744, 1798711088512164, 'decided', 1, 'X\202j\302\030!)\337\002\244o\212(A\332&\245\236|}\365N\344{\236\327\342\013\374\210#\242', '{"step":1,"heard":0,"decision":{"origin":"model","text":"It has shipped.","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (1, 12, 744, 1798711088512246, 'run_ended', 1, '\340\310\0002:\210\326 \326\215\204L\301y<''\304\001\224\017n\265\206\017=\367U\261,J\237\364', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (2, 1, 749, 1798711088650310, 'run_started', 1, '\034\013]d^Q\252u\244\324\341\344\357\347\300\305 \025\261\342$\27000&\210\032c\354\305\205\275', '{"goal":"lookup","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"06c00dc68883128f42203f05","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (2, 2, 749, 1798711088650310, 'lease_taken', 1, 'tw{O\246\243p\016h\031h\227+\262\326\323\315\331uv:}\232\245,\357@\364LY\327\372', '{"holder":"pid-32178#8fd822a896c68c2d3988","fence":1}');
INSERT INTO stepgate_sample.events VALUES (2, 3, 749, 1798711088650310, 'decided', 1, '\372\032^\326\231\022\346\210\224q\232\031\331\272\226qp9\346\020\231\361\033\227U\304\003n\273\022\032V', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"lookup","args":"{\\"order\\":\\"A17\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (2, 4, 749, 1798711088652377, 'call_judged', 1, '\215\343\243\301\264\255\016\\\003\362if\346\314\010\277\373\301\0015@Q\312\201\370\240\233C6\241\027\332', '{"call":"call_0_0","effect":"read_only","spec":"ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59","policy":"rules:74800fcb07b259e6","outcome":"allow","scope_seen":{"from":0,"until":0}}');
INSERT INTO stepgate_sample.events VALUES (2, 5, 749, 1798711088652762, 'call_started', 1, '\377p\325\372\271\2358[\315\234\241\247\336;\350\265B\343\316#\274\355).\207\333\013m\205\016u\326', '{"call":"call_0_0","attempt":1,"repeatable":true,"scope_entry":0}');
INSERT INTO stepgate_sample.events VALUES (2, 6, 751, 1798711088667654, 'call_finished', 1, '\206\225\025A\373\037\356\223\010(\376\023\013\300\372\371/\202\210\236\025G\351q\330\361v~\336uZ\023', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"json":{"order":"A17"}}]}');
INSERT INTO stepgate_sample.events VALUES (2, 7, 751, 1798711088667844, 'decided', 1, 'At\322\233\216\3557\275)\014\012\25085$an\232M\352\000\214\267FW.T\\W|\241r', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (2, 8, 751, 1798711088667909, 'run_ended', 1, '''\274\317\203A\267\357\225\301\264{j\321\3371\252\371\200@Z\234\201L^\026\234\203\202\337\320\016)', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (3, 1, 752, 1798711088675385, 'run_started', 1, 'c\021\375\346\013\375!\207\014#\021\263\2354\244\313\353\352\237\371\363cg\030>\313\374^\300\351\303^', '{"goal":"bank_statement","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"1744e9b1d5b02e3c86cae5d5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (3, 2, 752, 1798711088675385, 'lease_taken', 1, 'y\303(\003\\(\270(\325y\210I\344\264\202?\227\333\360\211\357\275\361s\252\011\017Q\301}\272\272', '{"holder":"pid-32178#9cdd4bc9c25bcd7a3f6f","fence":1}');
INSERT INTO stepgate_sample.events VALUES (3, 3, 752, 1798711088675385, 'decided', 1, '\337\240=#\320i:0\010\\m\205\001\353\324\276\364\210=]\327\017a\310\223\216\005\276\372\365\264e', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_statement","args":"{}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (3, 4, 752, 1798711088676576, 'call_judged', 1, '''Vr\306\237[9\015\210aV\2664X\216\247\260>@\371\\\003\260\220\217\221\030Gqp\271w', '{"call":"call_0_0","effect":"read_only","spec":"8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf","policy":"rules:74800fcb07b259e6","outcome":"allow","scope_seen":{"from":0,"until":1}}');
INSERT INTO stepgate_sample.events VALUES (3, 5, 752, 1798711088676836, 'call_started', 1, '\017\007\226l\211\235\303\344\200jv\261\025+j\332,\033\027\342^W\314Y\302\353zf#\357?X', '{"call":"call_0_0","attempt":1,"repeatable":true,"scope_entry":1}');
INSERT INTO stepgate_sample.events VALUES (3, 6, 753, 1798711088690449, 'call_finished', 1, '*1\364\240t\356z<\355\3151\362;\257\354\316\0361"]\033\255\211\002\225\360\324\237\373\025_E', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"frozen 00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"}]}');
INSERT INTO stepgate_sample.events VALUES (3, 7, 754, 1798711088698313, 'decided', 1, '\261\003\377\325t\012F\266\0332\311\324\025\005\215sz\003\327\264)T\256^\216\212d\312\3473\337N', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (3, 8, 754, 1798711088698408, 'run_ended', 1, '\202\350\240\305iG\351\277\310\2715\266\304yx!\024\356\322\306G\034\272X\311\244\245\314\216\367\030y', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (4, 1, 756, 1798711088707121, 'run_started', 1, '\214\231\356z/\026of\002\333\034br\272\236\374|\253\360~\360\304\024\2318\201\277\272\277\364\001m', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"99ef9ee610aeb7f5b82f56c5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (4, 2, 756, 1798711088707121, 'lease_taken', 1, '\260\274~\260\220t[\3031\004\307\346\0309m<}?3\015tXS\255"\341\013|\323\200v\002', '{"holder":"pid-32178#5df92082c672f6ff6c1a","fence":1}');
INSERT INTO stepgate_sample.events VALUES (4, 3, 756, 1798711088707121, 'decided', 1, '\304\235_\277\032%7N''\304/h\223\023,M\273\333`\002\322\314\331It\350\022\300.\201\246-', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":10,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (4, 4, 756, 1798711088707979, 'call_judged', 1, '\306\326\303\025\377gJ\020q\312\216X\210"?\035\336G\3774\232\306\254\022\332\212\353f\325\007<>', '{"call":"call_0_0","effect":"remote_mutation","spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","policy":"rules:74800fcb07b259e6","outcome":"allow","rule":"small","scope_seen":{"from":0,"until":2}}');
INSERT INTO stepgate_sample.events VALUES (4, 5, 756, 1798711088708958, 'call_started', 1, '\022>\201F\235\237+\017w\022\237\205\353h\247I\270\275\343\2269@>\241#13\263P\334#j', '{"call":"call_0_0","attempt":1,"scope_entry":2}');
INSERT INTO stepgate_sample.events VALUES (4, 6, 761, 1798711088718312, 'call_finished', 1, '\213\225@3\001U\012\335\011O\357\313\023+#\273\177\250\260\200\344\026\254\206\017\226\332\205\273OPd', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid\\n"}]}');
INSERT INTO stepgate_sample.events VALUES (4, 7, 761, 1798711088719656, 'decided', 1, '\301\227\260\322|_\357\225=\257l\227I%\264\335I\222\260\232\200JQk&fr\247\012d\007\224', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (4, 8, 761, 1798711088719747, 'run_ended', 1, '\247\274w\207\011\367\261\347\216"\351\251\210/tL''\243$y\334\341\363\247\013\221.\267*@\3368', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (5, 1, 762, 1798711088727662, 'run_started', 1, 'J\275\00552\306\276\231\214\222\261Xs\211\375\240\342\015\233\177\200.\011\307/&\031r\266\2429\233', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"13f6460f684ce0454f0f6afd","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (5, 2, 762, 1798711088727662, 'lease_taken', 1, '\027MW(\304\332\325Y\266c\374h\301Y\331\357\031Y\350E\314\260 \2548\365\223,\\%\276\377', '{"holder":"pid-32178#ca4aca3dd4fac818c735","fence":1}');
INSERT INTO stepgate_sample.events VALUES (5, 3, 762, 1798711088727662, 'decided', 1, '}\202\342\222P\337\340\274\227m\366\253\305i)\335"#''\244\217\210\340\346\301\2335|\257\365\013\223', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":20,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (5, 4, 762, 1798711088728839, 'call_judged', 1, 'l\277\204\306^]\261\022u\036[=\211?#~\370\210\222\272\334v\347\001Vz\275G\357\372\352\305', '{"call":"call_0_0","effect":"remote_mutation","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","policy":"rules:74800fcb07b259e6","outcome":"allow","rule":"small","scope_seen":{"from":0,"until":3}}');
INSERT INTO stepgate_sample.events VALUES (5, 5, 762, 1798711088729802, 'call_started', 1, '\240\217y\247]7\365u\007\210\2747\265y\337\327\015\272\370\361%8\007N\021y\273"\311m\357\231', '{"call":"call_0_0","attempt":1,"scope_entry":3}');
INSERT INTO stepgate_sample.events VALUES (5, 6, 765, 1798711088778582, 'call_finished', 1, '\240>\027\365\006\031m8\304\351!\321Y\316\312\026\0373a|P--8{\233\333J\210\310\2015', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid"}]}');
INSERT INTO stepgate_sample.events VALUES (5, 7, 765, 1798711088781624, 'decided', 1, '\234\224\212\000\366\334\000(9\021\227\323\031S\367\345\352\376\365\231''\203B\274\3118\362\200\220\331\033\306', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (5, 8, 765, 1798711088781721, 'run_ended', 1, 'Q\204"\352\262\266\241\356\000\021\202|V\032\004\026\372)\270\351\325y\206Py\010\372R\2072\267l', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (6, 1, 766, 1798711088790634, 'run_started', 1, '\336w\2260\333l\177\356\321P\204o\200\241QC\330-3I\251\237T\331\321\203\035\325\353\310_\277', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"c3a78a3954e2ced04a54ff11","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (6, 2, 766, 1798711088790634, 'lease_taken', 1, '2\316X!>\013\016\356\263\234\370\014C@\222\341/+|\341\026pM\217\231\025\214j\0369\034\263', '{"holder":"pid-32178#cfd96e7ee3be0172db58","fence":1}');
INSERT INTO stepgate_sample.events VALUES (6, 3, 766, 1798711088790634, 'decided', 1, '\242\261\212^w\236\026\322\324]k\315\300\3013\245G8\017\302r\3330d\311b\330\334\371\252m4', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":25,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (6, 4, 766, 1798711088791784, 'call_judged', 1, '\221\322L\213l\342e\267\224?\212\274G\341\231\212d\205y''\025NS\030\000\011\031o\351\254o\342', '{"call":"call_0_0","effect":"remote_mutation","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","policy":"rules:74800fcb07b259e6","outcome":"allow","rule":"small","scope_seen":{"from":0,"until":4}}');
INSERT INTO stepgate_sample.events VALUES (6, 5, 766, 1798711088792672, 'call_started', 1, '\343\237\332\272''(6K\222E\200\012\345C\352\327\316\021b\214\241\361\235\2143g\322@\230\000Pm', '{"call":"call_0_0","attempt":1,"scope_entry":4}');
INSERT INTO stepgate_sample.events VALUES (6, 6, 768, 1798711088816560, 'call_finished', 1, 'J\255x\303W\217\267_\211\210\003\326\372\300\373\253\354\344\011\356\236\007\200\277@\222\275fj\341\312\366', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid"}]}');
INSERT INTO stepgate_sample.events VALUES (6, 7, 768, 1798711088818507, 'decided', 1, '\332\033\221\300;\261\340\232\265\231\3465;\332o\247\365+\251\336p\222tE\374E\274\362\013Q\331\334', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (6, 8, 768, 1798711088818597, 'run_ended', 1, '\013\021.\\\254\2654\241\344%\345\302\253\254\307?mC"#\335\362a\006\252\026\034\375\262^\016}', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (8, 1, 789, 1798711089125859, 'run_started', 1, 'z\215\215\331]\204\010\325V\2769\373X\232\032\224\371o\014gHI\323s\232\235\230$\320\337o\011', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"ae4ecaf70378f48a381ff50b","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (8, 2, 789, 1798711089125859, 'lease_taken', 1, 'B\275\335Z\033#\225\345\2479\243\263\032\271\277t\267\374\374O\365S\262\235\021\275\373\372\0156\342)', '{"holder":"pid-32178#f95a41b089c264b8ccf4","fence":1}');
INSERT INTO stepgate_sample.events VALUES (8, 3, 789, 1798711089125859, 'decided', 1, 'g\260JT\272)-\230\306\367\317b\273\217\036{\230\210\334\010\257G\3160\262\3053\024\014z"<', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":61,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (8, 4, 789, 1798711089127210, 'call_judged', 1, '''\365\034\342\240\204\243\3456\035\012\021\377\177\236MT&T\022\372\214~5\320\243\344v8s\224g', '{"call":"call_0_0","effect":"remote_mutation","spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","policy":"rules:74800fcb07b259e6","outcome":"require_approval","approval_hash":"28746d510e52d2e1e17fdd229f9267dd04ace01dfa0f39bc27427c4ac83de26c","scope_seen":{"from":0,"until":6}}');
INSERT INTO stepgate_sample.events VALUES (8, 5, 789, 1798711089127210, 'approval_requested', 1, '\306\016|\347?\020{\243\373<~\306\360\351\004\227\242\316\250;\011X@\371\346\016\366<\321r\024\352', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null},"hash":"28746d510e52d2e1e17fdd229f9267dd04ace01dfa0f39bc27427c4ac83de26c","expires_at":"2227-01-02T09:58:09.127210Z"}');
INSERT INTO stepgate_sample.events VALUES (8, 6, 789, 1798711089128034, 'lease_released', 1, '\210\223\221\012\320\204&\327\032\304B\270\260\335\312\212\322\\\353\\\324\262\012z\242\325\0323&\264L\316', '{}');
INSERT INTO stepgate_sample.events VALUES (9, 1, 791, 1798711089145779, 'run_started', 1, 'J\347\366\017C\036\327]c\014\236\265d\360Yo\251R=+%\352=/\336X\021\364\021\226\370Z', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"bd9b14ae631ad4e07cc12d6a","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (9, 2, 791, 1798711089145779, 'lease_taken', 1, '\251\250\353\365\335d\276\000\265OPr\375\320\211\201\372A\020\200\000\350\336\007\326\343\243y\245~{\345', '{"holder":"pid-32178#339a709fa8e823cbe52b","fence":1}');
INSERT INTO stepgate_sample.events VALUES (9, 3, 791, 1798711089145779, 'decided', 1, '7\014r\266C\300\201\355\027C\025\017\235}\201\310\372\303\275\214v@\313\205\023\210y\010f\275F ', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":62,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (9, 4, 791, 1798711089146637, 'call_judged', 1, '\311\017\265\236\022\374<\200\026\315p\2700\006\226\373\264S\276\332\036\341\311\263Xo\036MGg\220\226', '{"call":"call_0_0","effect":"remote_mutation","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","policy":"rules:74800fcb07b259e6","outcome":"require_approval","approval_hash":"614db327a2b5a610a8a580c6e736e9d1b606a9d577903696f6eb7341b17435e0","scope_seen":{"from":0,"until":6}}');
INSERT INTO stepgate_sample.events VALUES (9, 5, 791, 1798711089146637, 'approval_requested', 1, 'U\376gF\333T\030tI\225\300[\335\354f\013\2267\345\244\366\223\241\026%y\210\254\003%\370\216', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null},"hash":"614db327a2b5a610a8a580c6e736e9d1b606a9d577903696f6eb7341b17435e0","expires_at":"2227-01-02T09:58:09.146637Z"}');
INSERT INTO stepgate_sample.events VALUES (9, 6, 791, 1798711089147600, 'lease_released', 1, '\015\241\326\322H\217''}S\221\021\377\344\364\375q\336\033\224\221P\377\300\331\273\024\035\300cS\312\345', '{}');
INSERT INTO stepgate_sample.events VALUES (10, 1, 798, 1798711089188018, 'run_started', 1, 'U\204\017\336\237A>&\302\207\354;N7D\227\313%\262\270\212\016\313D\021v\332\270\011Lx\204', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"cc139cd90ceffffecf9ac0a5","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (10, 2, 798, 1798711089188018, 'lease_taken', 1, '\006"\243\234\035gu\314a\236U\335l`\256F\311\034d\315\351\225\006\005\000^P\020\232\344{\241', '{"holder":"pid-32178#7e02812763464be06880","fence":1}');
INSERT INTO stepgate_sample.events VALUES (10, 3, 798, 1798711089188018, 'decided', 1, '\373\210\212\305\342\310\377f\004\343c}\364>9Y<\316\347\206\331|\231\360\037\231r\305j\232K\356', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":63,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (10, 4, 798, 1798711089188851, 'call_judged', 1, 'o:k\217d\323\025)jb\272\356\3121\313\0340\366\023\277\024\301v\357\214\265?\360\330\366\007-', '{"call":"call_0_0","effect":"remote_mutation","spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","policy":"rules:74800fcb07b259e6","outcome":"require_approval","approval_hash":"88c4ce1c92e514bb322b69ad7b90eb0943f73f96f0eb96c61f2eba44c1357a6f","scope_seen":{"from":0,"until":6}}');
INSERT INTO stepgate_sample.events VALUES (10, 5, 798, 1798711089188851, 'approval_requested', 1, '\231[NK\353q\377\273h\\|\303~5\211\025\230\030\342\311m\230\177\020\343\262\307VAiR\353', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null},"hash":"88c4ce1c92e514bb322b69ad7b90eb0943f73f96f0eb96c61f2eba44c1357a6f","expires_at":"2227-01-02T09:58:09.188851Z"}');
INSERT INTO stepgate_sample.events VALUES (10, 6, 798, 1798711089189896, 'lease_released', 1, '\265\315\022f1\373\345\3732\365`\0018\350|\252\322\3446}\024Bb\215\037\026<.\235w\367\331', '{}');
INSERT INTO stepgate_sample.events VALUES (11, 1, 799, 1798711089213314, 'run_started', 1, '\213SX\013\007\203$\252\256\301WK\222\015\224@W\303\356\347\204C+&\177\240\337\270\347\2535n', '{"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail","approval_ttl_ms":6311520000000,"grant_ttl_ms":6311520000000},"tools":"9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2","labels":{"stepgate.proxy.key":"3e2214f2167d9ac827985b15","stepgate.proxy.scope":"shop"},"context":null,"scope":"shop","claims":[],"requester":"operator"}');
INSERT INTO stepgate_sample.events VALUES (11, 2, 799, 1798711089213314, 'lease_taken', 1, 'P\001\256\361\232\212{\215\343\312g\275\031:+\227\017~\275\306]An\331\030UkF]F\335\206', '{"holder":"pid-32178#d923206174a345f8f93a","fence":1}');
INSERT INTO stepgate_sample.events VALUES (11, 3, 799, 1798711089213314, 'decided', 1, '!\327F\251\365\335\276\244\244\267nL*Q\210\304\200\020\311H0RI\037\012\273K\004\2048\266\313', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"bank_pay","args":"{\\"amount\\":64,\\"to\\":\\"AC-12\\"}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (11, 4, 799, 1798711089216048, 'call_judged', 1, '\\\252\330\216u\213\336\353et\352\360\220\343\316\364\370\361\202\376\016`\217\207\225\375\243\240\014[\214\366', '{"call":"call_0_0","effect":"remote_mutation","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","policy":"rules:74800fcb07b259e6","outcome":"require_approval","approval_hash":"23e2b18ad433a8a198bcca9c9d45a0f0b8f1f47fdd9e8df2920d443f57a03a2c","scope_seen":{"from":0,"until":6}}');
INSERT INTO stepgate_sample.events VALUES (11, 5, 799, 1798711089216048, 'approval_requested', 1, 'j\230f\265\253Hs\233l\3558"VV09\302\227Kk\331u\230\230\301v\376:Er\022Q', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null},"hash":"23e2b18ad433a8a198bcca9c9d45a0f0b8f1f47fdd9e8df2920d443f57a03a2c","expires_at":"2227-01-02T09:58:09.216048Z"}');
INSERT INTO stepgate_sample.events VALUES (11, 6, 799, 1798711089217789, 'lease_released', 1, '\257\267\374\314\024?O\202 \343\232\240\301r\221\220\007\007\336\237_\267\011l\365%TH\235]\235\351', '{}');
INSERT INTO stepgate_sample.events VALUES (8, 7, 807, 1798711089612395, 'approval_voted', 1, 'e\026\235\370\270{\021z\363g\201\265\233Q\213b\034\207\002\343f\215\037\355G\274\274M\307\236\012R', '{"approval":"ap_0_0","hash":"28746d510e52d2e1e17fdd229f9267dd04ace01dfa0f39bc27427c4ac83de26c","by":"operator"}');
INSERT INTO stepgate_sample.events VALUES (9, 7, 810, 1798711089886055, 'approval_voted', 1, '\034\255\243zN\007\345\344\253\334\337\312x\212N#I\252\212\257l\345\275\326\221\311 @\264\246v"', '{"approval":"ap_0_0","hash":"614db327a2b5a610a8a580c6e736e9d1b606a9d577903696f6eb7341b17435e0","by":"operator"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974', 1, 0, '{"name":"lookup","description":"Looks an order up.","effect":"read_only","schema":{"properties":{"city":{"type":"string"},"order":{"type":"string"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('tools/570db72b4d83b834ae2cc56ff9540c4d3051ea9555938e2d3cf7ef53e9ce832d', 1, 0, '["67c75df2ce7b945a699484580d864defce6ff806b4e537b1a93dfbb569525974"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2', 1, 0, '{"name":"bank_pay","description":"Pays an account.","effect":"remote_mutation","schema":{"properties":{"amount":{"type":"integer"},"to":{"type":"string"}},"required":["to","amount"],"type":"object"},"timeout_ms":121000,"recovery":"ask","terminal":false,"binding":"56aeb58c5657f60a065485c88f240dab54cb7762343718ffaa7590634d51c050"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf', 1, 0, '{"name":"bank_statement","description":"Lists the bookings.","effect":"read_only","schema":{"type":"object"},"timeout_ms":121000,"recovery":"ask","terminal":false,"binding":"65c6d6cb0a76a826a94d210143448837e8c295af56703c30fbbd5ea60f33ecfa"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59', 1, 0, '{"name":"lookup","description":"","effect":"read_only","schema":{"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c', 1, 0, '{"name":"refund","description":"","effect":"remote_mutation","schema":{"properties":{"amount":{"type":"integer"},"to":{"type":"string"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('tools/9b8672bfdd0c1b0010485f647f41c26b05a6bc8821817edeeb051e32edf39bc2', 1, 0, '["ac16519b7a265a078138ed456f931c9bfe3344dca6695e048d017d49de482a59","eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","8e3bb58ec6374d8340834339bc1c470c26538d851906aa9828342b7d65444abf"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000000', 2, 0, '{"entry":0,"run":"06c00dc68883128f42203f05-0","call":"call_0_0","tool":"lookup","effect":"read_only","args":{"order":"A17"},"at":"2026-12-31T09:58:08.652762Z","status":"succeeded","may_have_effect":true,"output":[{"json":{"order":"A17"}}],"run_created_at":"2026-12-31T09:58:08.650310Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000001', 2, 0, '{"entry":1,"run":"1744e9b1d5b02e3c86cae5d5-0","call":"call_0_0","tool":"bank_statement","effect":"read_only","args":{},"at":"2026-12-31T09:58:08.676836Z","status":"succeeded","may_have_effect":true,"run_created_at":"2026-12-31T09:58:08.675385Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000002', 2, 0, '{"entry":2,"run":"99ef9ee610aeb7f5b82f56c5-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":10,"to":"AC-12"},"at":"2026-12-31T09:58:08.708958Z","status":"succeeded","may_have_effect":true,"output":[{"text":"paid\\n"}],"run_created_at":"2026-12-31T09:58:08.707121Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000003', 2, 0, '{"entry":3,"run":"13f6460f684ce0454f0f6afd-0","call":"call_0_0","tool":"bank_pay","effect":"remote_mutation","args":{"amount":20,"to":"AC-12"},"at":"2026-12-31T09:58:08.729802Z","status":"succeeded","may_have_effect":true,"output":[{"text":"paid"}],"run_created_at":"2026-12-31T09:58:08.727662Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000004', 2, 0, '{"entry":4,"run":"c3a78a3954e2ced04a54ff11-0","call":"call_0_0","tool":"bank_pay","effect":"remote_mutation","args":{"amount":25,"to":"AC-12"},"at":"2026-12-31T09:58:08.792672Z","status":"succeeded","may_have_effect":true,"output":[{"text":"paid"}],"run_created_at":"2026-12-31T09:58:08.790634Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/place', 11, 0, '{"cursor":"799.11.6","reached":"2026-12-31T09:58:09.217789Z","ignore_before":null}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/shop/call/00000000000000000005', 2, 0, '{"entry":5,"run":"a4158aa45e6a061104827905-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":30,"to":"AC-12"},"at":"2026-12-31T09:58:08.965228Z","status":"succeeded","may_have_effect":true,"output":[{"text":"paid\\n"}],"run_created_at":"2026-12-31T09:58:08.951625Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798711094234747/msg_68a501e0262b17822d009193302162f9', 1, 0, '{"id":"msg_68a501e0262b17822d009193302162f9","run":"cc139cd90ceffffecf9ac0a5-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2026-12-31T09:58:09.188851Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"cc139cd90ceffffecf9ac0a5-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"refund\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.proxy.key\\":\\"cc139cd90ceffffecf9ac0a5\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2026-12-31T09:58:09.188018Z\\",\\"updated_at\\":\\"2026-12-31T09:58:09.189896Z\\",\\"deadline\\":\\"2227-01-02T09:58:09.188851Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"cc139cd90ceffffecf9ac0a5-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"88c4ce1c92e514bb322b69ad7b90eb0943f73f96f0eb96c61f2eba44c1357a6f\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"refund\\",\\"spec\\":\\"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c\\",\\"args\\":{\\"amount\\":63,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2026-12-31T09:58:09.188851Z\\",\\"expires_at\\":\\"2227-01-02T09:58:09.188851Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:33171/runs/cc139cd90ceffffecf9ac0a5-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798711094177974/msg_d092810dafe829d6446a7f263e9431f0', 1, 0, '{"id":"msg_d092810dafe829d6446a7f263e9431f0","run":"bd9b14ae631ad4e07cc12d6a-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2026-12-31T09:58:09.146637Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"bd9b14ae631ad4e07cc12d6a-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"bank_pay\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.proxy.key\\":\\"bd9b14ae631ad4e07cc12d6a\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2026-12-31T09:58:09.145779Z\\",\\"updated_at\\":\\"2026-12-31T09:58:09.147600Z\\",\\"deadline\\":\\"2227-01-02T09:58:09.146637Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"bd9b14ae631ad4e07cc12d6a-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"614db327a2b5a610a8a580c6e736e9d1b606a9d577903696f6eb7341b17435e0\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"bank_pay\\",\\"spec\\":\\"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2\\",\\"args\\":{\\"amount\\":62,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2026-12-31T09:58:09.146637Z\\",\\"expires_at\\":\\"2227-01-02T09:58:09.146637Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:33171/runs/bd9b14ae631ad4e07cc12d6a-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798711094181310/msg_e05e838a4e15e0003d54335f3db34acd', 1, 0, '{"id":"msg_e05e838a4e15e0003d54335f3db34acd","run":"ae4ecaf70378f48a381ff50b-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2026-12-31T09:58:09.127210Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"ae4ecaf70378f48a381ff50b-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"refund\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.proxy.key\\":\\"ae4ecaf70378f48a381ff50b\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2026-12-31T09:58:09.125859Z\\",\\"updated_at\\":\\"2026-12-31T09:58:09.128034Z\\",\\"deadline\\":\\"2227-01-02T09:58:09.127210Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"ae4ecaf70378f48a381ff50b-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"28746d510e52d2e1e17fdd229f9267dd04ace01dfa0f39bc27427c4ac83de26c\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"refund\\",\\"spec\\":\\"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c\\",\\"args\\":{\\"amount\\":61,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2026-12-31T09:58:09.127210Z\\",\\"expires_at\\":\\"2227-01-02T09:58:09.127210Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:33171/runs/ae4ecaf70378f48a381ff50b-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('webhook/chat/due/00001798711094254476/msg_dc0c1584fccc637617031f50bdfc4c04', 1, 0, '{"id":"msg_dc0c1584fccc637617031f50bdfc4c04","run":"3e2214f2167d9ac827985b15-0","body":"{\\"type\\":\\"run.waiting\\",\\"timestamp\\":\\"2026-12-31T09:58:09.216048Z\\",\\"data\\":{\\"run\\":{\\"id\\":\\"3e2214f2167d9ac827985b15-0\\",\\"status\\":\\"waiting\\",\\"waiting_for\\":\\"approval\\",\\"reason\\":null,\\"detail\\":null,\\"result\\":null,\\"goal\\":\\"bank_pay\\",\\"agent\\":{\\"name\\":\\"proxy\\",\\"version\\":\\"1\\"},\\"labels\\":{\\"stepgate.proxy.key\\":\\"3e2214f2167d9ac827985b15\\",\\"stepgate.proxy.scope\\":\\"shop\\"},\\"scope\\":\\"shop\\",\\"parent\\":null,\\"requester\\":\\"operator\\",\\"usage\\":{\\"model_calls\\":0,\\"input_tokens\\":0,\\"output_tokens\\":0,\\"cost_micros\\":0,\\"estimated_calls\\":0},\\"step_count\\":1,\\"pending_approvals\\":1,\\"need\\":\\"approval\\",\\"last_error\\":null,\\"created_at\\":\\"2026-12-31T09:58:09.213314Z\\",\\"updated_at\\":\\"2026-12-31T09:58:09.217789Z\\",\\"deadline\\":\\"2227-01-02T09:58:09.216048Z\\"},\\"approval\\":{\\"id\\":\\"ap_0_0\\",\\"run\\":\\"3e2214f2167d9ac827985b15-0\\",\\"kind\\":\\"remote_mutation\\",\\"status\\":\\"pending\\",\\"hash\\":\\"23e2b18ad433a8a198bcca9c9d45a0f0b8f1f47fdd9e8df2920d443f57a03a2c\\",\\"call\\":\\"call_0_0\\",\\"tool\\":\\"bank_pay\\",\\"spec\\":\\"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2\\",\\"args\\":{\\"amount\\":64,\\"to\\":\\"AC-12\\"},\\"capability\\":null,\\"presentation\\":null,\\"rule\\":null,\\"reason\\":null,\\"approvers\\":{\\"count\\":1},\\"votes\\":[],\\"rejection\\":null,\\"requested_at\\":\\"2026-12-31T09:58:09.216048Z\\",\\"expires_at\\":\\"2227-01-02T09:58:09.216048Z\\"},\\"question\\":null,\\"url\\":\\"http://127.0.0.1:33171/runs/3e2214f2167d9ac827985b15-0/approvals/ap_0_0\\"}}","attempts":1}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('pruned/a4158aa45e6a061104827905-0/1798711088951625', 1, 0, '{"last":{"run":"a4158aa45e6a061104827905-0","created_at":"2026-12-31T09:58:08.951625Z","events":8,"hash":"8ac44d667399055f0f52c72142d38114381c6b30c146db3c5b47778d9098be3d"},"by":"operator","at":"2026-12-31T09:58:10.412014Z","seal":"513eff4be406930f4c63cffedae82fde257dd44478e73da55c4dff00eb976c38"}');
INSERT INTO stepgate_sample.labels VALUES (2, 'stepgate.proxy.key', '06c00dc68883128f42203f05');
INSERT INTO stepgate_sample.labels VALUES (2, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.key', '1744e9b1d5b02e3c86cae5d5');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (4, 'stepgate.proxy.key', '99ef9ee610aeb7f5b82f56c5');
INSERT INTO stepgate_sample.labels VALUES (4, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (5, 'stepgate.proxy.key', '13f6460f684ce0454f0f6afd');
INSERT INTO stepgate_sample.labels VALUES (5, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (6, 'stepgate.proxy.key', 'c3a78a3954e2ced04a54ff11');
INSERT INTO stepgate_sample.labels VALUES (6, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (8, 'stepgate.proxy.key', 'ae4ecaf70378f48a381ff50b');
INSERT INTO stepgate_sample.labels VALUES (8, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (9, 'stepgate.proxy.key', 'bd9b14ae631ad4e07cc12d6a');
INSERT INTO stepgate_sample.labels VALUES (9, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (10, 'stepgate.proxy.key', 'cc139cd90ceffffecf9ac0a5');
INSERT INTO stepgate_sample.labels VALUES (10, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.labels VALUES (11, 'stepgate.proxy.key', '3e2214f2167d9ac827985b15');
INSERT INTO stepgate_sample.labels VALUES (11, 'stepgate.proxy.scope', 'shop');
INSERT INTO stepgate_sample.open_approvals OVERRIDING SYSTEM VALUE VALUES (3, 10, 'ap_0_0', '{"id":"ap_0_0","run":"cc139cd90ceffffecf9ac0a5-0","kind":"remote_mutation","status":"pending","hash":"88c4ce1c92e514bb322b69ad7b90eb0943f73f96f0eb96c61f2eba44c1357a6f","call":"call_0_0","tool":"refund","spec":"eae2e99059fbade12cf2609335e3ff796343e21d4537cf9fd17d113345b1a40c","args":{"amount":63,"to":"AC-12"},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"votes":[],"rejection":null,"requested_at":"2026-12-31T09:58:09.188851Z","expires_at":"2227-01-02T09:58:09.188851Z"}');
INSERT INTO stepgate_sample.open_approvals OVERRIDING SYSTEM VALUE VALUES (4, 11, 'ap_0_0', '{"id":"ap_0_0","run":"3e2214f2167d9ac827985b15-0","kind":"remote_mutation","status":"pending","hash":"23e2b18ad433a8a198bcca9c9d45a0f0b8f1f47fdd9e8df2920d443f57a03a2c","call":"call_0_0","tool":"bank_pay","spec":"1807bd928966049f8628ed09198c1778879d12a4afc1921629e8aac07593a7c2","args":{"amount":64,"to":"AC-12"},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"votes":[],"rejection":null,"requested_at":"2026-12-31T09:58:09.216048Z","expires_at":"2227-01-02T09:58:09.216048Z"}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (1, 'recorded', 12, 'completed', 'goal_completed', NULL, 'agent', 1798711088423537, NULL, NULL, NULL, NULL, 0, 744, '{"summary":{"id":"recorded","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"It has shipped.","goal":"Where is order A17?","agent":{"name":"agent","version":"1"},"labels":{},"scope":null,"parent":null,"requester":"operator","usage":{"model_calls":2,"input_tokens":326,"output_tokens":16,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.423537Z","updated_at":"2026-12-31T09:58:08.512246Z","deadline":null},"step_position":11,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (2, '06c00dc68883128f42203f05-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798711088650310, NULL, NULL, NULL, NULL, 0, 751, '{"summary":{"id":"06c00dc68883128f42203f05-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"lookup","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"06c00dc68883128f42203f05","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.650310Z","updated_at":"2026-12-31T09:58:08.667909Z","deadline":null},"step_position":7,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (3, '1744e9b1d5b02e3c86cae5d5-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798711088675385, NULL, NULL, NULL, NULL, 0, 754, '{"summary":{"id":"1744e9b1d5b02e3c86cae5d5-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_statement","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"1744e9b1d5b02e3c86cae5d5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.675385Z","updated_at":"2026-12-31T09:58:08.698408Z","deadline":null},"step_position":7,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (4, '99ef9ee610aeb7f5b82f56c5-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798711088707121, NULL, NULL, NULL, NULL, 0, 761, '{"summary":{"id":"99ef9ee610aeb7f5b82f56c5-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"99ef9ee610aeb7f5b82f56c5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.707121Z","updated_at":"2026-12-31T09:58:08.719747Z","deadline":null},"step_position":7,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (5, '13f6460f684ce0454f0f6afd-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798711088727662, NULL, NULL, NULL, NULL, 0, 765, '{"summary":{"id":"13f6460f684ce0454f0f6afd-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"13f6460f684ce0454f0f6afd","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.727662Z","updated_at":"2026-12-31T09:58:08.781721Z","deadline":null},"step_position":7,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (6, 'c3a78a3954e2ced04a54ff11-0', 8, 'completed', 'goal_completed', NULL, 'proxy', 1798711088790634, NULL, NULL, NULL, NULL, 0, 768, '{"summary":{"id":"c3a78a3954e2ced04a54ff11-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"c3a78a3954e2ced04a54ff11","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:08.790634Z","updated_at":"2026-12-31T09:58:08.818597Z","deadline":null},"step_position":7,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (10, 'cc139cd90ceffffecf9ac0a5-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798711089188018, 8110231089188851, NULL, NULL, NULL, 0, 798, '{"summary":{"id":"cc139cd90ceffffecf9ac0a5-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"cc139cd90ceffffecf9ac0a5","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2026-12-31T09:58:09.188018Z","updated_at":"2026-12-31T09:58:09.189896Z","deadline":"2227-01-02T09:58:09.188851Z"},"step_position":3,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (11, '3e2214f2167d9ac827985b15-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798711089213314, 8110231089216048, NULL, NULL, NULL, 0, 799, '{"summary":{"id":"3e2214f2167d9ac827985b15-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"3e2214f2167d9ac827985b15","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2026-12-31T09:58:09.213314Z","updated_at":"2026-12-31T09:58:09.217789Z","deadline":"2227-01-02T09:58:09.216048Z"},"step_position":3,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (8, 'ae4ecaf70378f48a381ff50b-0', 7, 'queued', NULL, NULL, 'proxy', 1798711089125859, NULL, NULL, NULL, NULL, 0, 807, '{"summary":{"id":"ae4ecaf70378f48a381ff50b-0","status":"queued","waiting_for":null,"reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"ae4ecaf70378f48a381ff50b","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:09.125859Z","updated_at":"2026-12-31T09:58:09.612395Z","deadline":null},"step_position":3,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (9, 'bd9b14ae631ad4e07cc12d6a-0', 7, 'queued', NULL, NULL, 'proxy', 1798711089145779, NULL, NULL, NULL, NULL, 0, 810, '{"summary":{"id":"bd9b14ae631ad4e07cc12d6a-0","status":"queued","waiting_for":null,"reason":null,"detail":null,"result":null,"goal":"bank_pay","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.proxy.key":"bd9b14ae631ad4e07cc12d6a","stepgate.proxy.scope":"shop"},"scope":"shop","parent":null,"requester":"operator","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":0,"last_error":null,"created_at":"2026-12-31T09:58:09.145779Z","updated_at":"2026-12-31T09:58:09.886055Z","deadline":null},"step_position":3,"fence":1,"holder":null,"expires_at":null,"pause":null}');
INSERT INTO stepgate_sample.stamps VALUES (0);
INSERT INTO stepgate_sample.stepgate_format VALUES (1);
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
CREATE INDEX runs_for_executors ON stepgate_sample.runs USING btree (number) WHERE ((status = ANY (ARRAY['queued'::text, 'running'::text])) OR ((status = 'paused'::text) AND (holder IS NOT NULL)));
ALTER TABLE ONLY stepgate_sample.labels
    ADD CONSTRAINT labels_run_fkey FOREIGN KEY (run) REFERENCES stepgate_sample.runs(number) ON DELETE CASCADE;
ALTER TABLE ONLY stepgate_sample.open_approvals
    ADD CONSTRAINT open_approvals_run_fkey FOREIGN KEY (run) REFERENCES stepgate_sample.runs(number);
