\echo Use "CREATE EXTENSION thermos" to load this file. \quit

CREATE FUNCTION thermos_handler(internal) RETURNS table_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE ACCESS METHOD thermos TYPE TABLE HANDLER thermos_handler;
COMMENT ON ACCESS METHOD thermos IS 'heap''s pages with a fraction of the writes';
