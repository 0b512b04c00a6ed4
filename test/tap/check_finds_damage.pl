# thermos_check names each kind of damage, and no damage crashes it.
#
# Each case has a table of its own, whose files are edited while the server is down.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $BLOCK = 8192;
my ($SUSPECT, $CERTIFIED, $HEAP_ONLY) = (0x0800, 0x1000, 0x8000);
my ($UNUSED, $NORMAL, $REDIRECT, $DEAD) = (0 .. 3);

# Where each field lies, and how pack() writes it.
my %page_field = (
	flags => [ 10, 'S' ],
	lower => [ 12, 'S' ],
	special => [ 16, 'S' ],
	magic => [ 24, 'L' ],
	right_link => [ $BLOCK - 12, 'L' ]);
my %item_field = (
	xmin => [ 0, 'L' ],
	xmax => [ 4, 'L' ],
	ctid_block => [ 14, 'S' ],
	ctid_offset => [ 16, 'S' ],
	infomask2 => [ 18, 'S' ],
	infomask => [ 20, 'S' ],
	hoff => [ 22, 'C' ],
	note_header => [ 36, 'C' ],
	note_body => [ 44, 'L' ],
	toast_id => [ 46, 'L' ],
	tid_block => [ 2, 'S' ],
	tid_offset => [ 4, 'S' ],
	info => [ 6, 'S' ],
	key => [ 8, 'l' ],
	included => [ 12, 'l' ],
	posting_2_offset => [ 26, 'S' ]);

my %path;    # of each relation
my $table;   # of the current case

# Replaces a number in a file with a value, or with what a function makes of it.  A
# relation is named by its suffix: '' for the table, '_k' for its index.
sub edit
{
	my ($suffix, $position, $format, $change) = @_;
	my $path = $path{"$table$suffix"};

	open my $file, '+<:raw', $path or BAIL_OUT("$path: $!");
	sysseek $file, $position, 0;
	sysread $file, my $bytes, length pack $format, 0;
	my $old = unpack $format, $bytes;
	sysseek $file, $position, 0;
	syswrite $file, pack $format, ref $change ? $change->($old) : $change;
	close $file or BAIL_OUT("$path: $!");
	return $old;
}

sub edit_page
{
	my ($suffix, $block, $field, $change) = @_;
	my ($position, $format) = @{ $page_field{$field} };

	return edit($suffix, $block * $BLOCK + $position, $format, $change);
}

sub edit_pointer
{
	my ($suffix, $block, $item, $change) = @_;

	return edit($suffix, $block * $BLOCK + 20 + 4 * $item, 'L', $change);
}

sub pointer
{
	my ($state, $start, $length) = @_;

	return $start | $state << 15 | $length << 17;
}

sub edit_item
{
	my ($suffix, $block, $item, $field, $change) = @_;
	my ($position, $format) = @{ $item_field{$field} };
	my $start = edit_pointer($suffix, $block, $item, sub { shift }) & 0x7fff;

	return edit($suffix, $block * $BLOCK + $start + $position, $format, $change);
}

sub row   { my @arguments = @_; return edit_item(q{}, 0, @arguments) }
sub entry { my @arguments = @_; return edit_item('_k', 1, @arguments) }

sub with_bits
{
	my ($bits) = @_;
	return sub { shift() | $bits };
}

sub without_bits
{
	my ($bits) = @_;
	return sub { shift() & ~$bits };
}

# Row 3's entry, key 30, becomes a second entry of row 2.
sub add_stale_entry
{
	my ($mark) = @_;

	entry(3, tid_offset => 2);
	row(2, infomask2 => with_bits($mark));
	return;
}

sub set_map
{
	my ($bits) = @_;

	edit('_vm', 24, 'C', $bits);
	edit_page(q{}, 0, flags => $bits ? with_bits(4) : without_bits(4));
	return;
}

my $hot_update = 'UPDATE @ SET v = 1 WHERE id = 2';
my $missing_3 = 'k (0,3) missing entry';
my $stale_2 = "k (0,2) stale entry; $missing_3";
my $many_rows = 'INSERT INTO @ SELECT i, i * 10, 0 FROM generate_series(6, 1000) i; REINDEX TABLE @';
my $toasted = 'ALTER TABLE @ ALTER note SET STORAGE external; TRUNCATE @;'
  . q{INSERT INTO @ VALUES (1, 10, 0, repeat('x', 9000))};

# [name, expected faults, damage, options].  A table starts with rows 1 to 5, k = 10 *
# id, and an index on k or on the option "index".  The option "sql" runs after that.
my @cases = (
	[ 'no damage', q{}, sub { } ],

	[ 'a header that the server refuses', '- (0,0) unreadable page', sub { edit_page(q{}, 0, flags => 0xff00) } ],
	[ 'special space on a heap page', '- (0,0) damaged page', sub { edit_page(q{}, 0, special => $BLOCK - 8) } ],
	[ 'too many line pointers', '- (0,0) damaged page', sub { edit_page(q{}, 0, lower => 4000) } ],
	[ 'a tuple past the end of its page', '- (0,2) damaged row', sub { edit_pointer(q{}, 0, 2, pointer($NORMAL, $BLOCK - 8, 900)) } ],
	[ 'a sound tuple whose length runs past the page', '- (0,1) damaged row', sub { edit_pointer(q{}, 0, 1, sub { shift() + pointer(0, 0, 16) }) } ],
	[ 'a wrong header length', '- (0,2) damaged row', sub { row(2, hoff => 200) } ],
	[ 'too many columns', '- (0,2) damaged row', sub { row(2, infomask2 => 900) } ],
	[ 'a value longer than its tuple', '- (0,2) damaged row', sub { row(2, note_header => 0xff) } ],
	[ 'xmin in the future', '- (0,2) damaged row', sub { row(2, xmin => 90_000_000) } ],
	[ 'xmin before relfrozenxid', '- (0,2) damaged row', sub { row(2, xmin => 4) } ],
	[ 'xmax in the future', '- (0,2) damaged row', sub { row(2, xmax => 90_000_000); row(2, infomask => without_bits(0x0800)) } ],
	[ 'a multixact that never was', '- (0,2) damaged row', sub { row(2, xmax => 5000); row(2, infomask => 0x1102) } ],
	[ 'a lost TOAST value', '- (0,1) damaged value', sub { row(1, toast_id => 7) }, sql => $toasted ],
	[ 'a damaged TOAST table', '- (0,1) damaged row', sub { edit_item('_toast', 0, 1, hoff => 200) }, sql => $toasted ],
	[ 'bad compressed data', '- (0,1) damaged value', sub { row(1, note_body => 0xffffffff) }, sql => q{TRUNCATE @; INSERT INTO @ VALUES (1, 10, 0, repeat('x', 9000))} ],

	[ 'a redirect to nowhere', '- (0,2) broken chain', sub { edit_pointer(q{}, 0, 2, pointer($REDIRECT, 99, 0)) } ],
	[ 'a redirect to another root', '- (0,2) broken chain', sub { edit_pointer(q{}, 0, 2, pointer($REDIRECT, 4, 0)) } ],
	[ 'a version cut off from its root', '- (0,6) broken chain', sub { row(2, ctid_offset => 2) }, sql => $hot_update ],
	[ 'a chain that leaves its page', '- (0,2) broken chain; - (0,6) broken chain', sub { row(2, ctid_block => 1) }, sql => $hot_update ],

	[ 'all-visible with a deleted row', '- (0,2) wrong visibility map', sub { set_map(1) }, sql => 'VACUUM @; DELETE FROM @ WHERE id = 2' ],
	[ 'all-visible with a dead item', '- (0,2) wrong visibility map', sub { edit_pointer(q{}, 0, 2, pointer($DEAD, 0, 0)) }, sql => 'VACUUM @' ],
	[ 'all-frozen with a fresh row', '- (0,6) wrong visibility map', sub { set_map(3) }, sql => 'VACUUM FREEZE @; INSERT INTO @ VALUES (6, 60, 0)' ],
	[ 'all-frozen but not all-visible', '- (0,0) wrong visibility map', sub { set_map(2) }, sql => 'VACUUM FREEZE @' ],
	[ 'a map bit without the flag', '- (0,0) wrong visibility map', sub { edit_page(q{}, 0, flags => 0) }, sql => 'VACUUM @' ],
	[ 'a map bit past the end', '- (2,0) wrong visibility map', sub { edit('_vm', 24, 'C', with_bits(3 << 4)) }, sql => 'VACUUM @' ],
	[ 'a flag without the map bit', q{}, sub { edit('_vm', 24, 'C', 0) }, sql => 'VACUUM @' ],

	[ 'an unreadable leaf', 'k - unreadable page', sub { edit_page('_k', 1, flags => 0xff00) } ],
	[ 'a bad metapage', 'k - damaged index', sub { edit_page('_k', 0, magic => 1) } ],
	[ 'a link past the end', 'k - damaged index', sub { edit_page('_k', 1, right_link => 999) }, sql => $many_rows ],
	[ 'a link to an inner page', 'k - damaged index', sub { edit_page('_k', 1, right_link => 3) }, sql => $many_rows ],
	[ 'a cycle of leaves', qr/k - damaged index/, sub { edit_page('_k', 2, right_link => 1) }, sql => $many_rows ],
	[ 'a leaf left out', qr/\A(?:k \S+ missing entry(?:; )?){300,}\z/, sub { edit_page('_k', 1, right_link => 4) }, sql => $many_rows ],
	[ 'an entry of the wrong length', 'k - damaged index', sub { entry(2, info => 4000) } ],
	[ 'entries out of order', 'k (0,2) entry out of order', sub { edit_pointer('_k', 1, 2, edit_pointer('_k', 1, 3, edit_pointer('_k', 1, 2, 0))) } ],

	[ 'a lost entry', 'k (0,5) missing entry', sub { edit_page('_k', 1, lower => sub { shift() - 4 }) } ],
	[ 'a live entry marked dead', 'k (0,2) missing entry', sub { edit_pointer('_k', 1, 2, with_bits($DEAD << 15)) } ],
	[ 'an entry with another key', 'k (0,2) missing entry; k (0,2) stale entry', sub { entry(2, key => 21) } ],
	[ 'the same in an expression index', 'k (0,2) missing entry; k (0,2) stale entry', sub { entry(2, key => 20) }, index => '((k + 1))' ],
	[ 'a wrong included value', 'k (0,2) wrong entry', sub { entry(2, included => 7) }, index => '(k) INCLUDE (v)' ],
	[ 'a row missing from a partial index', 'k (0,4) missing entry', sub { edit_page('_k', 1, lower => sub { shift() - 4 }) }, index => '(k) WHERE id < 5' ],
	[ 'a row wrongly in a partial index', 'k (0,4) missing entry; k (0,5) stale entry', sub { entry(4, tid_offset => 5); entry(4, key => 50) }, index => '(k) WHERE id < 5' ],
	[ 'a repeated entry', "k (0,2) duplicate entry; $missing_3", sub { add_stale_entry($SUSPECT); entry(3, key => 20) } ],
	[ 'a TID twice in a posting list', 'k (0,1) duplicate entry; k (0,2) missing entry', sub { entry(1, posting_2_offset => 1) }, index => '(v)' ],

	[ 'a stale entry of a suspect', $missing_3, sub { add_stale_entry($SUSPECT) } ],
	[ 'a stale entry with no mark', $stale_2, sub { add_stale_entry(0) } ],
	[ 'a stale entry of a certified row', $stale_2, sub { add_stale_entry($CERTIFIED) } ],
	[ 'a stale entry on an all-visible page', $stale_2, sub { add_stale_entry($SUSPECT) }, sql => 'VACUUM @' ],
	[ 'a stale entry in a unique index', $stale_2, sub { add_stale_entry($SUSPECT) }, sql => 'DROP INDEX @_k; CREATE UNIQUE INDEX @_k ON @ (k)' ],
	[ 'a stale entry under heap', $stale_2, sub { add_stale_entry($SUSPECT) }, sql => 'ALTER TABLE @ SET ACCESS METHOD heap' ],
	[ 'two entries of a deleted row', $stale_2, sub { add_stale_entry(0) }, sql => 'DELETE FROM @ WHERE id = 2' ],
	[ 'two entries of a deleted suspect', $missing_3, sub { add_stale_entry($SUSPECT) }, sql => 'DELETE FROM @ WHERE id = 2' ],
	[ 'a mark alone on an all-visible page', q{}, sub { row(2, infomask2 => with_bits($SUSPECT)) }, sql => 'VACUUM @' ],

	[ 'an entry for an unused item', 'k (0,2) dangling entry', sub { edit_pointer(q{}, 0, 2, pointer($UNUSED, 0, 0)) } ],
	[ 'an entry for a heap-only version', 'k (0,2) missing entry; k (0,6) dangling entry', sub { entry(2, tid_offset => 6) }, sql => $hot_update ],
	[ 'an entry for offset 0', 'k (0,0) dangling entry; k (0,2) missing entry', sub { entry(2, tid_offset => 0) } ],
	[ 'an entry past the last item', 'k (0,2) missing entry; k (0,999) dangling entry', sub { entry(2, tid_offset => 999) } ],
	[ 'an entry past the last page', 'k (0,2) missing entry; k (9,2) dangling entry', sub { entry(2, tid_block => 9) } ],
	[ 'a GIN entry for an unused item', 'k (0,2) dangling entry', sub { edit_pointer(q{}, 0, 2, pointer($UNUSED, 0, 0)) }, index => 'USING gin ((ARRAY[k]))' ],
	[ 'a GIN entry with another key', 'k (0,2) stale entry', sub { entry(2, key => 21) }, index => 'USING gin ((ARRAY[k]))' ],
	[ 'a GIN entry of the wrong length', 'k - damaged index', sub { entry(2, info => 4000) }, index => 'USING gin ((ARRAY[k]))' ],
	[ 'a root made heap-only', '- (0,2) broken chain; k (0,2) dangling entry', sub { row(2, infomask2 => with_bits($HEAP_ONLY)) } ]);

sub script_for_case
{
	my ($number) = @_;
	my (undef, undef, undef, %options) = @{ $cases[$number] };
	my $index = $options{index} // '(k)';
	my $script = <<"SQL" . ($options{sql} // q{}) . ";\n";
CREATE TABLE @ (id int, k int, v int, note text) USING thermos;
INSERT INTO @ SELECT i, i * 10, 0, 'n' FROM generate_series(1, 5) i;
CREATE INDEX \@_k ON @ $index;
SQL

	return $script =~ s/@/t$number/gr;
}

# Seeded noise, mostly where the line pointers and the first tuples are.
sub scramble
{
	my ($suffix, @blocks) = @_;

	for my $block (@blocks)
	{
		my $position = rand() < 0.2 ? 24 + int rand 60 : $BLOCK - 1 - int rand 400;

		edit($suffix, $block * $BLOCK + $position, 'C', int rand 256);
	}
	return;
}

my $node = new_node('damaged');
my $noisy_indexes = 20;

$node->safe_psql('postgres', join q{}, map { script_for_case($_) } 0 .. $#cases);
$node->safe_psql('postgres', <<"SQL");
CREATE TABLE noisy (id int, k int, word text, note text) USING thermos WITH (fillfactor = 10);
INSERT INTO noisy SELECT i, i % 7, nullif(repeat('w', i % 9), ''), repeat('n', i % 3 * 3000)
FROM generate_series(1, 2500) i;
UPDATE noisy SET id = -id WHERE id % 2 = 0;
SELECT format('CREATE INDEX noisy_%s ON noisy (%s) WHERE id BETWEEN 1 AND 60', i,
              (ARRAY['k', 'word, id', 'note, word'])[i % 3 + 1])
FROM generate_series(1, $noisy_indexes) i \\gexec
SELECT format('CREATE INDEX noisy_gin_%s ON noisy USING gin (%s) WHERE id BETWEEN 1 AND 60', i,
              (ARRAY['(ARRAY[k])', '(ARRAY[word]), (ARRAY[id])'])[i % 2 + 1])
FROM generate_series(1, $noisy_indexes) i \\gexec
SQL

for (split /\n/, $node->safe_psql('postgres', <<'SQL'))
SELECT relname, pg_relation_filepath(oid), pg_relation_filepath(reltoastrelid)
FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')
SQL
{
	my ($name, $file, $toast_file) = split /[|]/, $_, -1;

	@path{ $name, "${name}_vm", "${name}_toast" } =
	  map { $node->data_dir . "/$_" } $file, "${file}_vm", $toast_file;
}

my $has_checksums = $node->safe_psql('postgres', 'SHOW data_checksums') eq 'on';
$node->stop;
system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir) if $has_checksums;

for my $number (0 .. $#cases)
{
	$table = "t$number";
	$cases[$number][2]->();
}
$table = 'noisy';
srand 1;
scramble(q{}, (5 .. (-s $path{noisy}) / $BLOCK - 1) x 12);
scramble("_$_", (1) x 2) for 1 .. $noisy_indexes;
scramble("_gin_$_", (1) x 4) for 1 .. $noisy_indexes;
$node->start;

my $session = new_session($node);
for my $number (0 .. $#cases)
{
	my ($name, $expected) = @{ $cases[$number] };
	my $found = $session->query_safe(<<"SQL");
SELECT string_agg(concat_ws(' ', coalesce(right(index::text, 1), '-'), coalesce(tid::text, '-'), fault),
                  '; ' ORDER BY index NULLS FIRST, tid, fault)
FROM thermos_check('t$number')
SQL

	ref $expected ? like($found, $expected, $name) : is($found, $expected, $name);
}

is( $session->query_safe(
		q{SELECT count(*) FILTER (WHERE index IS NULL) > 100, count(DISTINCT index) > 5 FROM thermos_check('noisy')}),
	't|t',
	'random damage is reported, and survived');

$session->query_safe(<<'SQL');
CREATE TABLE parent (LIKE t1) PARTITION BY LIST (id);
ALTER TABLE parent ATTACH PARTITION t2 DEFAULT;
SQL
like(faults($session, 'parent'), qr/\A[|][(]0,0[)][|]damaged page[|]In "t2": /,
	'a fault in a partition names the partition');

$session->quit;
done_testing;
