# A load that meets bad input, a cancel, a full disk or a crash fails as on heap,
# and leaves none of its rows and all earlier ones.
use strict;
use warnings FATAL => 'all';

use Encode qw(encode);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

# Small WAL files stay under the limit that stands in for a full disk.
my $node = new_node('main', extra => [ '--wal-segsize=1', '--encoding=UTF8', '--no-locale' ]);

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

my $files = 0;

sub file_with
{
	my ($bytes) = @_;
	my $path = $node->basedir . '/input' . ++$files;

	append_to_file($path, $bytes);
	return $path;
}

# Everything that psql prints, errors included.
sub transcript
{
	my ($method, $script) = @_;
	my (undef, $output, $errors) = $node->psql(
		'postgres',
		"SET default_table_access_method = $method;\n\\set VERBOSITY verbose\n$script",
		on_error_stop => 0);

	return "$output\n$errors" =~ s/^LOCATION:.*//mgr;
}

# COPY gives heap's rows or error, into a new table and into an old one.
sub copies_like_heap
{
	my ($name, $bytes, $options, $expected) = @_;
	my $copy = sprintf q{COPY t FROM '%s' (FORMAT csv%s)}, file_with($bytes), $options;
	my $script = <<"SQL";
BEGIN \\; CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, price numeric CHECK (price > 0)) \\;
$copy \\; SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM t;
ROLLBACK;
CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, price numeric CHECK (price > 0));
CREATE INDEX ON t (name);
INSERT INTO t VALUES (0, 'earlier', 1);
$copy;
SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM t;
SET enable_seqscan = off;
SELECT count(*) FROM t WHERE name > '';
DROP TABLE t;
SQL
	my $got = transcript('thermos', $script);

	is($got, transcript('heap', $script), "$name: as on heap");
	like($got, $expected, "$name: the outcome");
	return;
}

my $good = join q{}, map { "$_,caf\x{e9} $_,$_.5\n" } 1 .. 1500;
my $loaded = qr/\A1500\|\w+\n1501\|/;

sub utf8 { my ($text) = @_; return encode('UTF-8', $text) }

copies_like_heap('semicolons and CRLF', utf8($good =~ tr/,/;/r =~ s/\n/\r\n/gr), q{, DELIMITER ';'}, $loaded);
copies_like_heap('a byte order mark and a header', utf8("\x{feff}id,name,price\n$good"), ', HEADER', $loaded);
copies_like_heap('Windows-1252, CR and no last line end',
	encode('cp1252', $good =~ s/\n\z//r =~ tr/\n/\r/r), q{, ENCODING 'WIN1252'}, $loaded);
copies_like_heap('an undeclared encoding', encode('cp1252', $good), q{}, qr/22021.*line 1\b/s);
copies_like_heap('mixed line ends', utf8("${good}1501,a,1\r\n"), q{}, qr/22P04.*line 1501\b/s);
copies_like_heap('an empty row', utf8("$good\n1501,a,1\n"), q{}, qr/22P04.*line 1501\b/s);
copies_like_heap('a bad number', utf8("${good}1501,a,\"1,5\"\n"), q{}, qr/22P02.*line 1501\b/s);
copies_like_heap('a failed check', utf8("${good}1501,a,0\n"), q{}, qr/23514.*line 1501\b/s);
copies_like_heap('a duplicate key', utf8($good =~ s/^1234,/7,/mr), q{}, qr/23505.*line 1234\b/s);

# Loads of 6 MB.  Each table but "fresh" already has rows.
sql(<<'SQL');
CREATE TABLE source USING heap AS SELECT g AS id, repeat('x', 1000) AS pad FROM generate_series(1, 6000) g;
CREATE TABLE old USING thermos AS SELECT -id AS id, pad FROM source WHERE id <= 100;
ALTER TABLE old ADD PRIMARY KEY (id);
CREATE MATERIALIZED VIEW summary USING thermos AS SELECT * FROM source;
SQL
my $rows = file_with(q{});
sql("COPY source TO '$rows'");

my %loads = (
	'CREATE TABLE AS' => 'CREATE TABLE fresh USING thermos AS SELECT * FROM source',
	'REFRESH' => 'REFRESH MATERIALIZED VIEW summary',
	'INSERT' => 'INSERT INTO old SELECT * FROM source',
	'COPY' => "COPY old FROM '$rows'",
	'TRUNCATE and COPY' => "TRUNCATE old \\; COPY old FROM '$rows'");

sub nothing_changed
{
	my ($name) = @_;

	is( sql(<<'SQL'), '|100|-5050|6000', "$name: only the earlier rows are there");
SELECT to_regclass('fresh'), count(*), sum(id), (SELECT count(*) FROM summary) FROM old
UNION ALL SELECT NULL, 0, 0, 0 FROM thermos_check('old')
SQL
	return;
}

# Returns a session whose load has just added pages to its table, and the hold on it.
sub stop_in_mid_load
{
	my ($load) = @_;
	my $hold = hold_event($node, 'load-extended');
	my $session = new_session($node, 'load-extended');

	start_query($session, $load);
	return ($session, $hold, wait_at_event($hold));
}

# Vacuum gives back the failed load's pages, so that the next must add its own.
for my $name (sort keys %loads)
{
	my ($session, $hold, $pid) = stop_in_mid_load($loads{$name});

	sql("SELECT pg_cancel_backend($pid)");
	like((finish_query($session))[1], qr/canceling statement due to user request/, "$name is cancelled");
	release_event($hold);
	nothing_changed("$name, cancelled");
	sql('VACUUM old');

	system_or_bail('prlimit', "--pid=$pid", '--fsize=3000000');
	start_query($session, $loads{$name});
	like((finish_query($session))[1], qr/could not extend file/, "$name fills the disk");
	nothing_changed("$name, out of space");
	is($session->query_safe('CREATE TEMP TABLE small USING thermos AS TABLE old; SELECT count(*) FROM small'),
		100, "$name: the session can load again");
	$session->quit;
	sql('VACUUM old');
}

# The checkpoint writes out pages and WAL of loads that never commit.
my @sessions = map { new_session($node) } 1 .. 3;
$sessions[0]->query_safe("BEGIN; $loads{'CREATE TABLE AS'}; $loads{REFRESH}");
$sessions[1]->query_safe("BEGIN; $loads{COPY}");
sql('CHECKPOINT');
$sessions[2]->query_safe('BEGIN; INSERT INTO old SELECT id + 10000, pad FROM source');
my ($stopped, $hold) = stop_in_mid_load('INSERT INTO old SELECT id + 20000, pad FROM source');
sql('SELECT pg_switch_wal()');
$node->stop('immediate');
$_->{run}->kill_kill for @sessions, $stopped, $hold->{session};
$node->start;
nothing_changed('after a crash');

sql($loads{INSERT});
is_by_every_plan($node, 'SELECT count(*) FROM old WHERE id > -1000', 6100, 'the table takes a new load');
is_sound($node, 'old');

done_testing();
