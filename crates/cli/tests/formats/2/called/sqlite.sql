PRAGMA journal_mode = wal;
BEGIN;
PRAGMA application_id = 1397178708;
PRAGMA user_version = 2;
CREATE TABLE runs (
    number        INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    revision      INTEGER NOT NULL,
    status        TEXT NOT NULL,
    reason        TEXT,
    need          TEXT,
    agent         TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    deadline      INTEGER,
    holder        TEXT,
    fence         INTEGER,
    lease_ends_at INTEGER,
    hidden_until  INTEGER NOT NULL DEFAULT 0,
    summary       BLOB NOT NULL
);
INSERT INTO runs VALUES (1, 'da49f040bf862d38d9abe1cd-0', 14, 'completed', 'goal_completed', NULL, 'proxy', 1798863817769796, NULL, NULL, NULL, NULL, 0, CAST('{"summary":{"id":"da49f040bf862d38d9abe1cd-0","status":"completed","waiting_for":null,"reason":"goal_completed","detail":null,"result":"","goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"da49f040bf862d38d9abe1cd","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"scope":"conversation:96a5c90897cad4065c6b867f484e3790","parent":null,"requester":"hank","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":2,"pending_approvals":0,"last_error":null,"created_at":"2027-01-02T04:23:37.769796Z","updated_at":"2027-01-02T04:23:37.970594Z","deadline":null},"step_position":12,"fence":2}' AS BLOB));
INSERT INTO runs VALUES (3, '3305799c600cb9b2d060d646-0', 6, 'waiting', NULL, 'approval', 'proxy', 1798863818187263, NULL, NULL, NULL, NULL, 0, CAST('{"summary":{"id":"3305799c600cb9b2d060d646-0","status":"waiting","waiting_for":"approval","reason":null,"detail":null,"result":null,"goal":"refund","agent":{"name":"proxy","version":"1"},"labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"3305799c600cb9b2d060d646","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"scope":"conversation:96a5c90897cad4065c6b867f484e3790","parent":null,"requester":"hank","usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_micros":0,"estimated_calls":0},"step_count":1,"pending_approvals":1,"need":"approval","last_error":null,"created_at":"2027-01-02T04:23:38.187263Z","updated_at":"2027-01-02T04:23:38.194741Z","deadline":null},"step_position":3,"fence":1}' AS BLOB));
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_reason ON runs (reason) WHERE reason <> 'goal_completed';
CREATE INDEX runs_by_need ON runs (need) WHERE need IS NOT NULL;
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;
CREATE TABLE events (
    number   INTEGER PRIMARY KEY,
    run      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    version  INTEGER NOT NULL,
    hash     BLOB NOT NULL,
    payload  BLOB NOT NULL
);
INSERT INTO events VALUES (1, 1, 1, 1798863817769796, 'run_started', 1, X'1e58d36e9207f976efa689449d663e21f874222c5fe034aafc53daa80adcabf9', CAST('{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd","labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"da49f040bf862d38d9abe1cd","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"context":null,"scope":"conversation:96a5c90897cad4065c6b867f484e3790","claims":[],"requester":"hank"}' AS BLOB));
INSERT INTO events VALUES (2, 1, 2, 1798863817769796, 'lease_taken', 1, X'37990cdfae3c52dd86ef0798c47054c883b348d5e86be8822047f89096df3159', CAST('{"holder":"pid-4466#28274852d65bc9e081d3","fence":1}' AS BLOB));
INSERT INTO events VALUES (3, 1, 3, 1798863817769796, 'decided', 1, X'ead413631a4248e46ea9e0e811b40e4c9e6005349029707fcd679876ab4e2932', CAST('{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\"amount\":10}"}]}}}' AS BLOB));
INSERT INTO events VALUES (4, 1, 4, 1798863817770881, 'call_judged', 1, X'52fb3b8df69c446b1cfe29388022b1cd32a17e31a564a4d18469b5ec9de9ca06', CAST('{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":0}}' AS BLOB));
INSERT INTO events VALUES (5, 1, 5, 1798863817770881, 'approval_requested', 1, X'e0ba4088d3bfdd02d0b2a8546047427e99d5c88e762ada93f106f9cd427149b9', CAST('{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","questions":[{"rule":""}]},"hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136"}' AS BLOB));
INSERT INTO events VALUES (6, 1, 6, 1798863817771013, 'lease_released', 1, X'89720f8c9e2d3c346ab8409a3bab2a8d3f501cbb4d5290d593fc9e00c0d5283b', CAST('{}' AS BLOB));
INSERT INTO events VALUES (7, 1, 7, 1798863817884431, 'approval_voted', 1, X'0b867578fac8d586c3d6707d77718231160790c5a8c50513b006ecd7cd58ae86', CAST('{"approval":"ap_0_0","hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","by":"operator"}' AS BLOB));
INSERT INTO events VALUES (8, 1, 8, 1798863817930141, 'lease_taken', 1, X'81a09dc9dbb1f3d23a3eea58a4af46898bfc0d082e99e9cc4ff128caabb83454', CAST('{"holder":"pid-4466#6e87029b0321da415740","fence":2}' AS BLOB));
INSERT INTO events VALUES (9, 1, 9, 1798863817935725, 'call_judged', 1, X'831cedd978c979a8997623e3b1d2894470d835faba3ff315696e18837caf242a', CAST('{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"bdc93a7908b5b4987a653757e02c8e6ac59f1c7cb6afa7726dc20f199900d136","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":0}}' AS BLOB));
INSERT INTO events VALUES (10, 1, 10, 1798863817935725, 'call_started', 1, X'4dac846de7bcfeb091c2e8de7d7244a829a9d836eb7a3f801c91202ccf2ebc30', CAST('{"call":"call_0_0","attempt":1,"approval":"ap_0_0","scope_entry":0}' AS BLOB));
INSERT INTO events VALUES (11, 1, 11, 1798863817970217, 'call_finished', 1, X'd0866fc47bdf9379d83564c71529afc03cc785850b7a822d0468e7b288230519', CAST('{"call":"call_0_0","attempt":1,"end":"succeeded","output":[{"text":"paid\n"}]}' AS BLOB));
INSERT INTO events VALUES (12, 1, 12, 1798863817970540, 'decided', 1, X'7cd884038f6e1807fc683b270e1e665572d682387beea42b009bdde47ba19b0a', CAST('{"step":1,"heard":0,"decision":{"origin":"model","action":"complete"}}' AS BLOB));
INSERT INTO events VALUES (13, 1, 13, 1798863817970594, 'run_ended', 1, X'c06430a8ffe587584c3c96d9a1c399876c71ecd123725403d0c09abbc39c7843', CAST('{"reason":"goal_completed"}' AS BLOB));
INSERT INTO events VALUES (27, 1, 14, 1798863818180831, 'call_repeated', 1, X'08a38b7de8af3321eeb8609afef170acaa7ead24f133746f55d9b6ff5d3237ac', CAST('{"call":"call_0_0","answer":"replayed"}' AS BLOB));
INSERT INTO events VALUES (28, 3, 1, 1798863818187263, 'run_started', 1, X'35cce0518a2a4337ebf92bc5b673a6fcdb57adbb65085707fd6fdc531ce92779', CAST('{"goal":"refund","agent":{"name":"proxy","version":"1"},"limits":{"max_steps":50,"max_consecutive_failures":3,"loop_threshold":3,"max_calls_per_step":128,"max_argument_bytes":1048576,"max_argument_depth":64,"max_result_bytes":8388608,"on_limit":"fail"},"tools":"88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd","labels":{"stepgate.caller":"bot","stepgate.conversation":"chat","stepgate.host":"host","stepgate.proxy.key":"3305799c600cb9b2d060d646","stepgate.proxy.scope":"conversation:96a5c90897cad4065c6b867f484e3790"},"context":null,"scope":"conversation:96a5c90897cad4065c6b867f484e3790","claims":[],"requester":"hank"}' AS BLOB));
INSERT INTO events VALUES (29, 3, 2, 1798863818187263, 'lease_taken', 1, X'cbff90042ae66fcd07ef10988cd229eadad4645a0baed79b3c7e6e446fcc8ea2', CAST('{"holder":"pid-4466#e98c8eba9bf4bc9bde69","fence":1}' AS BLOB));
INSERT INTO events VALUES (30, 3, 3, 1798863818187263, 'decided', 1, X'd034e844b8651321d0da70cef2b2121c3f7d733e77450f88a738c59826c901d9', CAST('{"step":0,"heard":0,"decision":{"origin":"model","action":{"calls":[{"tool":"refund","args":"{\"amount\":30}"}]}}}' AS BLOB));
INSERT INTO events VALUES (31, 3, 4, 1798863818194547, 'call_judged', 1, X'496434873dffd2c24b4663082ee43cc9a2ffb94051e3fdb2f8284d32af55c145', CAST('{"call":"call_0_0","effect":"remote_mutation","untrusted":true,"spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","policy":"rules:3c0d7c4937e32c1a","outcome":"require_approval","approval_hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c","observed":{"stepgate.the_user_said":[]},"scope_seen":{"until":2}}' AS BLOB));
INSERT INTO events VALUES (32, 3, 5, 1798863818194547, 'approval_requested', 1, X'594605129e36ca5eae468e866d15bda25408d322b16acc643b6bda77d22c13fb', CAST('{"approval":"ap_0_0","call":"call_0_0","terms":{"kind":"remote_mutation","capability":null,"presentation":null,"approvers":{"count":1},"rule":null,"reason":null,"program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","questions":[{"rule":""}]},"hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c"}' AS BLOB));
INSERT INTO events VALUES (33, 3, 6, 1798863818194741, 'lease_released', 1, X'4c1aa61418bf7b519294e2d8a52353b603fe1989d4a7ca7b9c7b6ed98ccac7f5', CAST('{}' AS BLOB));
CREATE TABLE positions (
    run      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    event    INTEGER NOT NULL,
    PRIMARY KEY (run, position, event)
) WITHOUT ROWID;
INSERT INTO positions VALUES (1, 1, 1);
INSERT INTO positions VALUES (1, 2, 2);
INSERT INTO positions VALUES (1, 3, 3);
INSERT INTO positions VALUES (1, 4, 4);
INSERT INTO positions VALUES (1, 5, 5);
INSERT INTO positions VALUES (1, 6, 6);
INSERT INTO positions VALUES (1, 7, 7);
INSERT INTO positions VALUES (1, 8, 8);
INSERT INTO positions VALUES (1, 9, 9);
INSERT INTO positions VALUES (1, 10, 10);
INSERT INTO positions VALUES (1, 11, 11);
INSERT INTO positions VALUES (1, 12, 12);
INSERT INTO positions VALUES (1, 13, 13);
INSERT INTO positions VALUES (1, 14, 27);
INSERT INTO positions VALUES (3, 1, 28);
INSERT INTO positions VALUES (3, 2, 29);
INSERT INTO positions VALUES (3, 3, 30);
INSERT INTO positions VALUES (3, 4, 31);
INSERT INTO positions VALUES (3, 5, 32);
INSERT INTO positions VALUES (3, 6, 33);
CREATE TABLE filed (through INTEGER NOT NULL);
INSERT INTO filed VALUES (33);
CREATE TABLE labels (
    run   INTEGER NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;
INSERT INTO labels VALUES (1, 'stepgate.caller', 'bot');
INSERT INTO labels VALUES (3, 'stepgate.caller', 'bot');
INSERT INTO labels VALUES (1, 'stepgate.conversation', 'chat');
INSERT INTO labels VALUES (3, 'stepgate.conversation', 'chat');
INSERT INTO labels VALUES (1, 'stepgate.host', 'host');
INSERT INTO labels VALUES (3, 'stepgate.host', 'host');
INSERT INTO labels VALUES (3, 'stepgate.proxy.key', '3305799c600cb9b2d060d646');
INSERT INTO labels VALUES (1, 'stepgate.proxy.key', 'da49f040bf862d38d9abe1cd');
INSERT INTO labels VALUES (1, 'stepgate.proxy.scope', 'conversation:96a5c90897cad4065c6b867f484e3790');
INSERT INTO labels VALUES (3, 'stepgate.proxy.scope', 'conversation:96a5c90897cad4065c6b867f484e3790');
CREATE INDEX labels_by_value ON labels (key, value, run);
CREATE TABLE open_approvals (
    number INTEGER PRIMARY KEY,
    run    INTEGER NOT NULL,
    id     TEXT NOT NULL,
    body   BLOB NOT NULL,
    UNIQUE (run, id)
);
INSERT INTO open_approvals VALUES (1, 3, 'ap_0_0', CAST('{"id":"ap_0_0","run":"3305799c600cb9b2d060d646-0","kind":"remote_mutation","status":"pending","hash":"c4787bb74923de0eb77d5502acd9bf11fe7e1dd497a3eef962a81c2d4dec9b4c","call":"call_0_0","tool":"refund","spec":"f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c","program":"02456ff032d982d3b8c7f32acf15a06b5472f451275ee06c1d7fb565682df2ce","args":{"amount":30},"capability":null,"presentation":null,"rule":null,"reason":null,"approvers":{"count":1},"may_remember":[{"remember":"command","allows":"`refund` with the very same arguments: {\"amount\":30}"},{"remember":"args.amount","allows":"`refund` where `amount` is 30"},{"remember":"tool","allows":"any call of `refund`"}],"votes":[],"rejection":null,"requested_at":"2027-01-02T04:23:38.194547Z","expires_at":null}' AS BLOB));
CREATE TABLE keyed_rows (
    key     TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    total   INTEGER NOT NULL,
    value   BLOB NOT NULL
);
INSERT INTO keyed_rows VALUES ('spec/f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c', 1, 0, CAST('{"name":"refund","description":"","effect":"remote_mutation","schema":{"properties":{"amount":{"type":"integer"}},"type":"object"},"timeout_ms":60000,"recovery":"ask","terminal":false}' AS BLOB));
INSERT INTO keyed_rows VALUES ('tools/88212b5ac52951d56c9a604b8388eabcbdb0ca69c1f30ef2ca7e6cc15d4affcd', 1, 0, CAST('["f84e5e78debe69f4779911dcbe13df4a49dba925fec3d1618825c7b6afe1971c"]' AS BLOB));
INSERT INTO keyed_rows VALUES ('proxy/key/962d894b610cdf96c1aa93dd024fccdc', 1, 0, CAST('{"args":"a8b88b82fe90a16048eb8851fe382405395cd395dafaa7ca9be90ec00f82a72b","created_at":"2027-01-02T04:23:37.769796Z","run":"da49f040bf862d38d9abe1cd-0"}' AS BLOB));
INSERT INTO keyed_rows VALUES ('proxy/waiting/conversation:96a5c90897cad4065c6b867f484e3790', 3, 0, CAST('["3305799c600cb9b2d060d646-0"]' AS BLOB));
INSERT INTO keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/call/00000000000000000000', 2, 0, CAST('{"entry":0,"run":"da49f040bf862d38d9abe1cd-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":{"amount":10},"at":"2027-01-02T04:23:37.935725Z","status":"succeeded","may_have_effect":true,"untrusted":true,"output":[{"text":"paid\n"}],"run_created_at":"2027-01-02T04:23:37.769796Z","is_final":true}' AS BLOB));
INSERT INTO keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tool/refund/00000000000000000000', 1, 0, CAST('' AS BLOB));
INSERT INTO keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tail', 2, 0, CAST('{"next":2,"open":[1],"latest":"2027-01-02T04:23:38.141696Z"}' AS BLOB));
INSERT INTO keyed_rows VALUES ('proxy/key/3074876da104317b372fa59092edc644', 1, 0, CAST('{"args":"ddccc0f8c09563212aae6802bc6f095158e222bf5564d12ad36947b5d13936b0","created_at":"2027-01-02T04:23:37.985620Z","run":"031a03d58e095c46bc081a2f-0"}' AS BLOB));
INSERT INTO keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/call/00000000000000000001', 3, 0, CAST('{"entry":1,"run":"031a03d58e095c46bc081a2f-0","call":"call_0_0","tool":"refund","effect":"remote_mutation","args":null,"at":"2027-01-02T04:23:38.141696Z","status":"succeeded","may_have_effect":true,"untrusted":true,"pruned_to":{},"run_created_at":"2027-01-02T04:23:37.985620Z","is_final":true}' AS BLOB));
INSERT INTO keyed_rows VALUES ('scope/conversation:96a5c90897cad4065c6b867f484e3790/tool/refund/00000000000000000001', 1, 0, CAST('' AS BLOB));
INSERT INTO keyed_rows VALUES ('proxy/key/0be3ea461735437db3b3d3013b362988', 1, 0, CAST('{"args":"97ef99d80ae5b14a5eed5157adde3480d3c51fbbd2cc3b80d26e98d9b063b7ab","created_at":"2027-01-02T04:23:38.187263Z","run":"3305799c600cb9b2d060d646-0"}' AS BLOB));
INSERT INTO keyed_rows VALUES ('pruned/031a03d58e095c46bc081a2f-0/1798863817985620', 1, 0, CAST('{"last":{"run":"031a03d58e095c46bc081a2f-0","created_at":"2027-01-02T04:23:37.985620Z","events":13,"hash":"bf7d58a78c656ac537abc855a7a04d8578a0da805ba19b7b60593bb2c886248e"},"by":"operator","at":"2027-01-02T04:23:38.360677Z","acted_until":"2027-01-02T04:23:38.160409Z","seal":"b4ee6e58c9d13f5fc07871d6d2970ee6d12288b0da1801002697b4f03e7049fb"}' AS BLOB));
CREATE TABLE successor (place TEXT NOT NULL, token TEXT NOT NULL);
CREATE INDEX runs_to_take ON runs (agent)
    WHERE status = 'queued' OR (status = 'paused' AND holder IS NOT NULL);
COMMIT;
