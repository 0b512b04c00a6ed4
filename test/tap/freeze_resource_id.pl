# A server starts though another extension has thermos's default WAL resource manager ID,
# unless it is to write compact freeze records (F2).
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);

my $other = build_library('RegisterCustomRmgr(RM_EXPERIMENTAL_ID, &manager)', prelude => <<'C');
#include "access/xlog_internal.h"
static RmgrData manager = {.rm_name = "other"};
C
my $node = new_node('main', preload => 1);

# Restarts with more settings, and returns who has which ID.
sub owners_with
{
	my (@settings) = @_;

	$node->stop;
	$node->append_conf('postgresql.conf', join "\n", @settings);
	return 'no start' if !$node->start(fail_ok => 1);
	return $node->safe_psql('postgres', <<'SQL');
SELECT string_agg(rm_name || ' ' || rm_id, ', ' ORDER BY rm_id) FROM pg_get_wal_resource_managers() WHERE NOT rm_builtin
SQL
}

is(owners_with(), 'thermos 128', 'thermos takes the ID while it is free');
is(owners_with("shared_preload_libraries = '$other, thermos'"), 'other 128', 'and leaves it to an earlier library');
is(owners_with("shared_preload_libraries = 'thermos, $other'"), 'other 128', 'or a later one');

$node->psql('postgres', 'SET thermos.compact_freeze = on', stderr => \my $said);
like($said, qr/ERROR: .*could not replay/, 'compact freezing is then refused');

is(owners_with('thermos.compact_freeze = on'), 'no start', 'and so is a configuration that has it on');
like(slurp_file($node->logfile), qr/"other" already registered with the same ID/, 'for that reason');
is(owners_with('thermos.wal_resource_id = 200'), 'other 128, thermos 200', 'until thermos has another ID');

done_testing();
