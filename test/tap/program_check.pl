# "thermos check" finds the damage that pg_amcheck passes over, and lists what it cannot open.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosProgram qw(run_thermos gives recipes);
use ThermosTest qw(:all);

my $node = new_node('primary', allows_streaming => 1, checksums => 0);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub file_of
{
	my ($relation) = @_;

	return $node->data_dir . q{/} . sql("SELECT pg_relation_filepath('$relation')");
}

sql(<<'SQL');
CREATE TABLE lost_entries USING thermos AS SELECT g AS k FROM generate_series(1, 100) g;
CREATE INDEX ON lost_entries (k);
CREATE TABLE lost_file USING thermos AS SELECT 1 AS k;
CREATE TABLE bad_root USING thermos AS SELECT g AS k FROM generate_series(1, 2000) g;
CREATE INDEX ON bad_root (k);
CREATE TABLE on_heap (k int PRIMARY KEY);
CREATE UNLOGGED TABLE unlogged (k int PRIMARY KEY) USING thermos;
CREATE TABLE guarded (k int) USING thermos;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE TABLE tree (k int) PARTITION BY LIST (k);
CREATE TABLE leaf PARTITION OF tree DEFAULT USING thermos;
CREATE ROLE nightly LOGIN;
GRANT SELECT ON on_heap, guarded, lost_entries TO nightly;
SQL
my $other = new_session($node);
$other->query_safe('CREATE TEMPORARY TABLE fleeting () USING thermos');

gives($node, [qw(check -q)], 0, qr/\Asound: 7\npassed over: 1\n  \S+fleeting: a temporary table of another session\n\z/,
	q{another session's temporary table is passed over});
my (undef, $output) = run_thermos($node, qw(check -q -U nightly -T bad_root -T tree -T unlogged));
is($output =~ s/^passed over.*\n.*\n//mr, <<'TEXT', 'so is what the caller may not read');
sound: 2
refused: 2
  public.guarded: row-level security applies to you
  public.lost_file: you may not read it
The inner pages of btrees were not checked: that takes amcheck's bt_index_check.
TEXT
gives($node, [qw(check -U nightly)], 3, qr/^refused: 5$/m, 'which does not pass for a sound database');

sql(grep { /ROLE checker/ } recipes('sql'));
gives($node, [qw(check -q -U checker)], 0, qr/\Asound: 7\npassed over: 1\n.*\n\z/, q{the manual's role can check all});

$other->query_safe('BEGIN; LOCK guarded');
gives($node, [qw(check --lock-timeout=50ms --retries=0)], 3, qr/^sound: 6\n.*^busy: 1\n  public.guarded/ms,
	'a locked table holds up no other');
$other->quit;

my $standby = new_standby($node, 'standby');
gives($standby, ['check'], 0, qr/^sound: 6\n.*public.unlogged: an unlogged table/ms, 'a standby is checked');
gives($standby, [qw(check --install-missing)], 0, qr/^sound: 6$/m, 'nothing is installed where nothing is missing');
$standby->stop;

# Cut the line pointers of a leaf short, and raise the first key of a root above the second.
my $root = sql(q{SELECT root FROM bt_metap('bad_root_k_idx')});
my $page = "get_raw_page('bad_root_k_idx', $root)";
my $key_at = sql("SELECT (get_byte($page, 28) + 256 * get_byte($page, 29)) & 32767") + 8;
my @edits = ([ file_of('lost_entries_k_idx'), 8192 + 12, pack 'S', 24 + 4 * 70 ],
	[ file_of('bad_root_k_idx'), $root * 8192 + $key_at, pack 'l', 1500 ]);
my $lost_file = file_of('lost_file');

$node->stop;
for my $edit (@edits)
{
	my ($path, $position, $bytes) = @{$edit};

	open my $file, '+<:raw', $path or BAIL_OUT("$path: $!");
	sysseek $file, $position, 0;
	syswrite $file, $bytes;
	close $file or BAIL_OUT("$path: $!");
}
unlink $lost_file or BAIL_OUT("$lost_file: $!");
$node->start;

$node->command_like([qw(pg_amcheck --heapallindexed --table=public.* postgres)], qr/\A\z/, 'pg_amcheck sees nothing');
(my $status, $output) = run_thermos($node, qw(check --quiet));
is($status, 2, 'damage has an exit status of its own');
like($output, qr/^public.lost_entries: index public.lost_entries_k_idx, row \(0,71\), missing entry: /m, 'a fault is shown');
is(scalar(() = $output =~ /missing entry/g), 20, 'but not every one');
like($output, qr/^sound: 4\ndamaged: 3\n/m, 'the other tables are checked all the same');
like($output, qr/^  public.lost_entries: faults: 30$/m, 'the summary counts the faults');
like($output, qr/^  public.bad_root: .*bad_root_k_idx/m, 'an inner page of a btree is checked');
like($output, qr/^  public.lost_file: could not open file/m, 'a missing file is damage');
gives($node, [qw(check -U nightly)], 2, qr/^refused: 5$/m, 'damage outranks a refusal');
gives($node, [qw(check --all)], 2, qr/^  postgres.public.lost_entries: faults/m, 'all databases are checked');

sql('REINDEX TABLE lost_entries; REINDEX TABLE bad_root; DROP TABLE lost_file');
gives($node, ['check'], 0, qr/^sound: 6\n\z/m, 'REINDEX mends the indexes');

done_testing();
