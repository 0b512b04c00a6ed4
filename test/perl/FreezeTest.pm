# What the tests of freezing share.
package FreezeTest;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(unfrozen catch_up);

# "0|0|0" for a table that is frozen through and through: the rows that are not
# frozen, and the pages that lack their flag, and their bit in the map.
sub unfrozen
{
	my ($node, $table) = @_;

	return $node->safe_psql('postgres', <<"SQL");
SELECT sum((SELECT count(*) FROM heap_page_items(get_raw_page('$table', blkno))
			WHERE t_infomask & 768 <> 768)),
	count(*) FILTER (WHERE NOT pd_all_visible), count(*) FILTER (WHERE NOT all_frozen)
FROM pg_visibility('$table')
SQL
}

# Vacuum's records are not flushed until something commits.
sub catch_up
{
	my ($primary, $standby) = @_;

	$primary->safe_psql('postgres', q{SELECT pg_logical_emit_message(true, 'flush', '')});
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return;
}

1;
