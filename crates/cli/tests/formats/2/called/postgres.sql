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
INSERT INTO stepgate_sample.events VALUES (1, 1, 1455, 1798863816582849, 'run_started', 1, '\020\302,\3552#\330\010O\037r\262\231\033\226&\260Z?%\223X_4\303c\260\207|\030\351)', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd","labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"da49f040bf862d38d9abe1cd","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"context":null,"scope":"conversation:96a5c90897cad4065c6b867f484e3790","claims":[],"requester":"hank"}');
INSERT INTO stepgate_sample.events VALUES (1, 2, 1455, 1798863816582849, 'lease_taken', 1, 'EA3\013\232S\313\311\015\312\221\030\013\000\213ma)~\334\252\375\2443\277\035\002\276\244\264\242\337', '{"holder":"pid-3951#eca2c18770ccfb1c3847","fence":1}');
INSERT INTO stepgate_sample.events VALUES (1, 3, 1455, 1798863816582849, 'decided', 1, '\310\201xp\255\035\207\340\302R\205\312\001/Ma\225X\222\177\253\211\016\333\343\207\347G\021s\030\237', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":10}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (1, 4, 1457, 1798863816607075, 'call_judged', 1, '\347,\366`\002\0172A\230F\000gj\375\315\337\365\027\216\201t\363u\004\353\367R!Uz2\345', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 5, 1457, 1798863816607075, 'approval_requested', 1, '\350\331\263P[a\363B\324\020_|,\326\3525\375\037\037\343\030G\235$\026\007Ls52\226\256', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","questions":[{"rule":""}]},"hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136"}');
INSERT INTO stepgate_sample.events VALUES (1, 6, 1457, 1798863816610882, 'lease_released', 1, 'oc{\302\340\301S_]\036\350\033N\232\235''\256\225\216\272\003\352%\302\214>$\347\201U\024>', '{}');
INSERT INTO stepgate_sample.events VALUES (1, 7, 1460, 1798863816759434, 'approval_voted', 1, 'F\025B3\246D\336\223\332\320|\310\2474\333\300L\177\236\315^w\035)\336\351\375C\336s\031E', '{"approval":"ap_0_0","hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","by":"operator"}');
INSERT INTO stepgate_sample.events VALUES (1, 8, 1463, 1798863816819237, 'lease_taken', 1, '\322I\364Z\025\376\256\303\220\022D`\013NM\267Tw\337\3319k\200E\303^R\214\023e\261N', '{"holder":"pid-3951#79dfb413ccb007172382","fence":2}');
INSERT INTO stepgate_sample.events VALUES (1, 9, 1465, 1798863816831824, 'call_judged', 1, '\357\316\330\337N-9\177\310\373\2627\256\327\207\242\025LZZ\253=6\363\373\251P;\243\023\314\037', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":0}}');
INSERT INTO stepgate_sample.events VALUES (1, 10, 1465, 1798863816831824, 'call_started', 1, '0g\016\271\275''\331_W$46\267\014\362\254\302\030\310\341\355^z#\347\023?j\205\224\030\001', '{"call":"call_0_0","attempt":1,"approval":"ap_0_0","scope_entry":0}');
INSERT INTO stepgate_sample.events VALUES (1, 11, 1466, 1798863816841099, 'call_finished', 1, 'G\357T3\016/\345\307K\270\034\017\362!\030\230\265*mG\223MI\2439\342\253\356\007*\242o', '{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid\\n"}]}');
INSERT INTO stepgate_sample.events VALUES (1, 12, 1466, 1798863816842054, 'decided', 1, 'N\263i\241\272\326\022\031{y\321\202s\013\356\226\210\376^\201\225\250\341\001]\006\244\015\016\030\233\360', '{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}');
INSERT INTO stepgate_sample.events VALUES (1, 13, 1466, 1798863816842121, 'run_ended', 1, '\001P7\372\325\344R\365&\011\020\275\206\036\244\027I\242\211\000\027\322\220\217c\340\366\350p#\273\020', '{"reason":"goal_completed"}');
INSERT INTO stepgate_sample.events VALUES (1, 14, 1479, 1798863817200750, 'call_repeated', 1, '\337\346$\200X\300\000\034\034\000\265\006 \273W\243\260\224u\265\275-\221&\367\316=j\333X\303\221', '{"call":"call_0_0","answer":"replayed"}');
INSERT INTO stepgate_sample.events VALUES (3, 1, 1480, 1798863817215821, 'run_started', 1, '\242\362\005>\2746\371\313\244\211\366\221sE\247\203]\2503J%1Z\271|\217[\321CG\304''', '{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd","labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"3305799c600cb9b2d060d646","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"context":null,"scope":"conversation:96a5c90897cad4065c6b867f484e3790","claims":[],"requester":"hank"}');
INSERT INTO stepgate_sample.events VALUES (3, 2, 1480, 1798863817215821, 'lease_taken', 1, '\364\374\200\331w<B\035\022\\J\323\265\235\3731\234=p\2040\374\201\356\264D\310\245\217D{\302', '{"holder":"pid-3951#f0259107395d00913ee9","fence":1}');
INSERT INTO stepgate_sample.events VALUES (3, 3, 1480, 1798863817215821, 'decided', 1, '\015\032(\0304\265\352V\030KDW\357\271cn\355\374m\235V,\274f\377v\303\260\236\212\013\023', '{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\\"amount\\":30}"}]}}}');
INSERT INTO stepgate_sample.events VALUES (3, 4, 1481, 1798863817228205, 'call_judged', 1, '''L\3366\012C%\331q\241\226E\217\330r\355\375<\235\032\233lv\216\260%JLA\362\236\036', '{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":2}}');
INSERT INTO stepgate_sample.events VALUES (3, 5, 1481, 1798863817228205, 'approval_requested', 1, '\022\037\222\343\037\015\302\006\011\360\305\331\013\021\362-\025\330\357\225\322\262.}e\334n/\200nY?', '{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","questions":[{"rule":""}]},"hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c"}');
INSERT INTO stepgate_sample.events VALUES (3, 6, 1481, 1798863817228551, 'lease_released', 1, '-\266l\203\\u\240\226)\310\345-\351\237,7\3668\254\220@\362\237s\364M5\026\234\263E\270', '{}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('spec/f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c', 1, 0, '{"name":"refund","description":"","effect":"remote_mutation","schema":{"properties":{"amount":{"type":"integer"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('tools/88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd', 1, 0, '["f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('proxy/key/962d894b610cdf96c1aa93dd024fccdc', 1, 0, '{"args":"a8b88b82fe90a16048eb8851fe382405395cd395dafaa7ca9be90ec00f82a72b","created_at":"2027-01-02T04:23:36.582849Z","run":"da49f040bf862d38d9abe1cd-0"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tool/refund/00000000000000000000', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/call/00000000000000000000', 2, 0, '{"entry":0,"run":"da49f040bf862d38d9abe1cd-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":10},"at":"2027-01-02T04:23:36.831824Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"text":"paid\\n"}],"run_created_at":"2027-01-02T04:23:36.582849Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('proxy/key/3074876da104317b372fa59092edc644', 1, 0, '{"args":"ddccc0f8c09563212aae6802bc6f095158e222bf5564d12ad36947b5d13936b0","created_at":"2027-01-02T04:23:36.854070Z","run":"031a03d58e095c46bc081a2f-0"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tool/refund/00000000000000000001', 1, 0, '');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tail', 2, 0, '{"next":2,"open":[1],"latest":"2027-01-02T04:23:37.140234Z"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('proxy/key/0be3ea461735437db3b3d3013b362988', 1, 0, '{"args":"97ef99d80ae5b14a5eed5157adde3480d3c51fbbd2cc3b80d26e98d9b063b7ab","created_at":"2027-01-02T04:23:37.215821Z","run":"3305799c600cb9b2d060d646-0"}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('proxy/waiting/conversation:96a5c90897cad4065c6b867f484e3790', 3, 0, '["3305799c600cb9b2d060d646-0"]');
INSERT INTO stepgate_sample.keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/call/00000000000000000001', 3, 0, '{"entry":1,"run":"031a03d58e095c46bc081a2f-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":null,"at":"2027-01-02T04:23:37.140234Z","status":"succeeded","may_have_effect":true,"untrusted":true,"pruned_to":{},"run_created_at":"2027-01-02T04:23:36.854070Z","is_final":true}');
INSERT INTO stepgate_sample.keyed_rows VALUES ('pruned/031a03d58e095c46bc081a2f-0/1798863816854070', 1, 0, '{"last":{"run":"031a03d58e095c46bc081a2f-0","created_at":"2027-01-02T04:23:36.854070Z","events":13,"hash":"d4be114d8a6de0ebd5fbd0cd74612b0c42134c6bab847bb296dd3430ca5cac0d"},"by":"operator","at":"2027-01-02T04:23:37.446332Z","acted_until":"2027-01-02T04:23:37.167267Z","seal":"3dbb6ae7a95c9dab2c60cf915d77853035497b86d49ab83e1154572f8906c915"}');
INSERT INTO stepgate_sample.labels VALUES (1, 'stepgate.caller', 'bot');
INSERT INTO stepgate_sample.labels VALUES (1, 'stepgate.conversation', 'chat');
INSERT INTO stepgate_sample.labels VALUES (1, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (1, 'stepgate.proxy.key', 'da49f040bf862d38d9abe1cd');
INSERT INTO stepgate_sample.labels VALUES (1, 'stepgate.proxy.scope', 'conversation:96a5c90897cad4065c6b867f484e3790');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.caller', 'bot');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.conversation', 'chat');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.host', 'host');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.key', '3305799c600cb9b2d060d646');
INSERT INTO stepgate_sample.labels VALUES (3, 'stepgate.proxy.scope', 'conversation:96a5c90897cad4065c6b867f484e3790');
INSERT INTO stepgate_sample.open_approvals OVERRIDING SYSTEM VALUE VALUES (3, 3, 'ap_0_0', '{"id":"ap_0_0","run":"3305799c600cb9b2d060d646-0","kind":"remote_mutation","status":"pending","hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c","call":"call_0_0","tool":"refund","spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","args":{"amount":30},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"may_remember":[{"remember":"command","allows":"`refund` with the very same arguments: {\\"amount\\":30}"},{"remember":"args.amount","allows":"`refund` where `amount` is 30"},{"remember":"tool","allows":"any call of `refund`"}],"votes":[],"rejection":null,"requested_at":"2027-01-02T04:23:37.228205Z","expires_at":null}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (1, 'da49f040bf862d38d9abe1cd-0', 14, 'completed', 'goal_completed', NULL, 'proxy', 1798863816582849, NULL, NULL, NULL, NULL, 0, 1479, '{"summary":{"id":"da49f040bf862d38d9abe1cd-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"da49f040bf862d38d9abe1cd","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"scope":"conversation:96a5c90897cad4065c6b867f484e3790","parent":null,"requester":"hank","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:36.582849Z","updated_at":"2027-01-02T04:23:36.842121Z","deadline":null},"step_position":12,"fence":2}');
INSERT INTO stepgate_sample.runs OVERRIDING SYSTEM VALUE VALUES (3, '3305799c600cb9b2d060d646-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798863817215821, NULL, NULL, NULL, NULL, 0, 1481, '{"summary":{"id":"3305799c600cb9b2d060d646-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"3305799c600cb9b2d060d646","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"scope":"conversation:96a5c90897cad4065c6b867f484e3790","parent":null,"requester":"hank","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2027-01-02T04:23:37.215821Z","updated_at":"2027-01-02T04:23:37.228551Z","deadline":null},"step_position":3,"fence":1}');
INSERT INTO stepgate_sample.stamps VALUES (0);
INSERT INTO stepgate_sample.stepgate_format VALUES (2);
SELECT pg_catalog.setval('stepgate_sample.open_approvals_number_seq', 3, true);
SELECT pg_catalog.setval('stepgate_sample.runs_number_seq', 3, true);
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
