-- Event triggers see thermos_convert and thermos_revert as the ALTER TABLE that they
-- stand for, and can forbid them.
SET default_table_access_method = heap;
CREATE TABLE "it's" (id int PRIMARY KEY, k int) WITH (fillfactor = 50);
CREATE INDEX ON "it's" (k);
INSERT INTO "it's" VALUES (1, 1);
CREATE MATERIALIZED VIEW summary AS TABLE "it's";
CREATE TABLE tree (id int) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF tree DEFAULT;
CREATE TABLE audit (number serial, event text, tag text, object text);
CREATE VIEW thermos_tables AS SELECT relname FROM pg_stat_thermos ORDER BY 1;
SELECT pg_relation_filenode('"it''s"') AS file \gset

CREATE FUNCTION record() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    IF tg_event = current_setting('regress.forbid', true) THEN
        RAISE 'no % today', tg_tag;
    ELSIF tg_event = 'ddl_command_end' THEN
        INSERT INTO audit (event, tag, object)
        SELECT tg_event, command_tag, object_identity FROM pg_event_trigger_ddl_commands();
    ELSE
        INSERT INTO audit (event, tag) VALUES (tg_event, tg_tag);
    END IF;
END $$;
CREATE FUNCTION recorded() RETURNS TABLE (event text, tag text, object text) LANGUAGE sql AS $$
    WITH taken AS (DELETE FROM audit RETURNING *) SELECT event, tag, object FROM taken ORDER BY number
$$;
CREATE EVENT TRIGGER at_start ON ddl_command_start EXECUTE FUNCTION record();
CREATE EVENT TRIGGER at_rewrite ON table_rewrite EXECUTE FUNCTION record();
CREATE EVENT TRIGGER at_end ON ddl_command_end EXECUTE FUNCTION record();

SELECT thermos_convert('"it''s"'), thermos_convert('summary');
SELECT * FROM recorded();

-- The trigger's own writes do not hold the revert's vacuum back.
UPDATE "it's" SET k = 2;
SELECT thermos_revert('"it''s"');
SELECT * FROM recorded();
SELECT pg_relation_filenode('"it''s"') = :file AS same_file;

-- From 17 on, the parent changes too.
SELECT thermos_convert('tree');
SELECT thermos_revert('tree');
SELECT * FROM recorded() WHERE object <> 'public.tree';

\set VERBOSITY terse
SET regress.forbid = 'ddl_command_start';
SELECT thermos_convert('"it''s"');
SELECT thermos_revert('summary');
SET regress.forbid = 'ddl_command_end';
SELECT thermos_convert('"it''s"');
SELECT thermos_revert('summary');
RESET regress.forbid;
TABLE thermos_tables;
DROP EVENT TRIGGER at_start, at_rewrite, at_end;

-- ALTER TABLE needs the right to use the table's schema.
CREATE ROLE regress_owner;
CREATE SCHEMA closed;
CREATE TABLE closed.hidden (id int);
ALTER TABLE closed.hidden OWNER TO regress_owner;
SELECT 'closed.hidden'::regclass::oid AS hidden \gset
SET ROLE regress_owner;
SELECT thermos_convert(:hidden);
RESET ROLE;
DROP TABLE closed.hidden;
DROP ROLE regress_owner;
