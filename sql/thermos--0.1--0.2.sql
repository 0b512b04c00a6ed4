\echo Use "ALTER EXTENSION thermos UPDATE TO '0.2'" to load this file. \quit

-- CREATE EXTENSION runs thermos--0.1.sql and then this script.
