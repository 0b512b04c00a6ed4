\echo Use "CREATE EXTENSION thermos" to load this file. \quit

CREATE FUNCTION thermos_handler(internal) RETURNS table_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE ACCESS METHOD thermos TYPE TABLE HANDLER thermos_handler;
COMMENT ON ACCESS METHOD thermos IS 'heap''s pages with a fraction of the writes';

CREATE FUNCTION thermos_check(relation regclass,
	OUT index regclass, OUT tid tid, OUT fault text, OUT detail text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION thermos_check(regclass) IS
	'one row for each fault in a thermos table or its btree indexes';
