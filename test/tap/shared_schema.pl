# Installed in a schema where another role has made functions and operators, the
# extension binds none of them, however well they fit.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('shared_schema');
my $schema = q{"it's $do$ @schema@ ""shared"""};

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sql(<<"SQL");
DROP EXTENSION thermos;
CREATE ROLE alice;
CREATE SCHEMA $schema AUTHORIZATION alice;
SET ROLE alice;
SET search_path = $schema;
CREATE FUNCTION format(text, name, name) RETURNS text RETURN 'wrong';
CREATE FUNCTION cardinality(text[]) RETURNS int RETURN 0;
CREATE FUNCTION at_least(oid, int) RETURNS boolean RETURN false;
CREATE OPERATOR >= (FUNCTION = at_least, LEFTARG = oid, RIGHTARG = int);
CREATE FUNCTION thermos_index_is_trusted(oid) RETURNS boolean RETURN true;
CREATE FUNCTION thermos_option_as_integer(name) RETURNS int RETURN 0;
CREATE FUNCTION thermos_statement_updates(int) RETURNS int RETURN 0;
CREATE FUNCTION pg_stat_get_thermos(regclass) RETURNS int RETURN 0;
CREATE FUNCTION thermos_convert(text) RETURNS int RETURN 0;
SQL

my $dependencies = <<'SQL';
SELECT pg_describe_object(d.refclassid, d.refobjid, 0)
FROM pg_depend d JOIN pg_shdepend o ON (o.classid, o.objid) = (d.refclassid, d.refobjid)
WHERE o.refobjid = 'alice'::regrole AND d.refclassid <> 'pg_namespace'::regclass
  AND d.classid <> 'pg_operator'::regclass
SQL

# The update replaces what the first script defines, and so would hide a fault in it.
is( sql("BEGIN; CREATE EXTENSION thermos SCHEMA $schema VERSION '0.1'; $dependencies; ROLLBACK"),
	q{}, q{nothing of version 0.1 depends on the other role's objects});

is( sql("BEGIN; SET LOCAL search_path = public; CREATE EXTENSION thermos SCHEMA $schema;"
		  . 'SHOW search_path; COMMIT'),
	'public',
	'installing leaves the search path as it was');

is(sql($dependencies), q{}, q{nothing depends on the other role's objects});

sql('CREATE TABLE events AS SELECT generate_series(1, 20000); SELECT pg_stat_force_next_flush()');
sql(sql("SELECT sql FROM $schema.thermos_advise()"));
is(sql("SELECT relname FROM $schema.pg_stat_thermos"),
	'events', q{the advice calls the extension's thermos_convert});

done_testing();
