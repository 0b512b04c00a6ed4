# What the tests of freezing share.
package FreezeTest;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use ThermosTest qw(new_node new_standby);

our @EXPORT_OK = qw(new_compact_pair unfrozen catch_up);

# A primary that writes compact records, and its standby.  Pages stay in memory
# until a checkpoint, and only vacuum freezes them.  Takes lines of configuration.
sub new_compact_pair
{
	my @conf = @_;
	my $primary = new_node(
		'primary',
		checksums => 0,
		allows_streaming => 1,
		preload => 1,
		conf => [
			'wal_log_hints = off',
			'shared_buffers = 16MB',
			'bgwriter_lru_maxpages = 0',
			'thermos.settle = off',
			'thermos.compact_freeze = on', @conf
		]);

	return ($primary, new_standby($primary, 'standby'));
}

# "0|0|0" for a table that is frozen through and through: the rows that are not
# frozen, and the pages that lack their flag, and their bit in the map.
#
# Writers that compete to extend a table add more pages than they use.  As on heap,
# vacuum never marks those, so after such writers pass spare_pages => 1.
sub unfrozen
{
	my ($node, $table, %allowed) = @_;
	my $counts = $allowed{spare_pages} ? "(page_header(get_raw_page('$table', blkno))).upper > 0" : 'true';

	return $node->safe_psql('postgres', <<"SQL");
SELECT sum((SELECT count(*) FROM heap_page_items(get_raw_page('$table', blkno))
			WHERE t_infomask & 768 <> 768)),
	count(*) FILTER (WHERE NOT pd_all_visible), count(*) FILTER (WHERE NOT all_frozen)
FROM pg_visibility('$table') WHERE $counts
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
