# Random DDL, loads and writes, as text, for include/differential_ddl.sql's database.
#
# All choices come from rand(), and none from a server, so a statement may well fail.  An episode
# has tables of its own, and keeps to a few kinds of action and a few ways to load.  That makes
# a run of three or four particular actions likely, where an even mix of all would never hit it.
#
# An action is a list of steps that leaves every table in place.  A step is SQL, or a list of
# steps to be run in a subtransaction: { steps => [...], in => 'savepoint' or 'block', undo => 0 or 1 }.
package RandomDdl;

use strict;
use warnings FATAL => 'all';

use AlterForms qw(alter_forms);
use Exporter qw(import);
use List::Util qw(any max);

our @EXPORT_OK = qw(
  one_of chance chance_of begin_episode alter_form_steps as_plpgsql
  some_turns some_table some_work some_writes some_write some_chore some_vacuum
  root_of moved_tables);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

my @PARTITIONS = qw(part_1 part_2 part_3);
my $COLUMNS = 'id, p, k, j, word, tags, span, big, v';

# In a value, # is any natural number.  Values come from small sets, so that keys come back.
my %VALUE_OF = (
	k => '# % 7',
	j => 'nullif(# % 4, 0)',
	word => q{rpad((# % 23)::text, 40, 'w')},
	tags => 'ARRAY[# % 5]',
	span => 'int4range(# % 5, 5)',
	v => '# % 100');

# Those whose entries change in WARM updates, and the others.
my @WARM_INDEXES =
  ('(k)', '(j DESC, word)', '(word) INCLUDE (v)', '(upper(word))', '(v) WHERE k < 3', '(bucket(k))');
my @OTHER_INDEXES = (
	'(big) WHERE big IS NOT NULL', 'USING gist (span)', 'USING gist (span)', 'USING spgist (span)',
	'USING hash (j)', 'USING brin (v) WITH (pages_per_range = 1)', 'USING gin (tags)',
	'USING gin (tags) WITH (fastupdate = off)');
my @INDEXES = (@WARM_INDEXES, @OTHER_INDEXES);

# Each takes a table, and whether a load of its own should fail.
my %ACTIONS = (
	write => \&some_write,
	load => \&_load,
	reload => \&_reload,
	alter => \&_alter,
	move => \&_move_file,
	rewrite => \&_rewrite,
	index => \&_change_index,
	replace => \&_replace_table,
	partition => \&_move_partition,
	method => \&_change_method,
	derive => \&_derive,
	cursor => \&_beside_cursor);

# Seeds take these themes in turn.  Each has its actions, as often as it lists them, and may
# overrule what begin_episode() would choose.
my @THEMES = (
	{   actions => [qw(write write write write write load index)],
		turns => { work => 14, vacuum_beside_writers => 8, vacuum_alone => 4, chore => 2 },
		snapshots => 0.03,
		fillfactor => 20,
		other_index => 'USING gin (tags)' },
	{   actions => [qw(load reload reload reload)],
		turns => { work => 16, vacuum_beside_writers => 1, vacuum_alone => 12, chore => 2 },
		sizes => [ 3, 250, 250 ],
		cleanups => 0.1,
		fillfactor => 10 },
	{ actions => [qw(alter alter alter write)] },
	{ actions => [qw(write write move move move rewrite index reload)], fillfactor => 30 },
	{ actions => [qw(partition partition replace load write)], favourite => 'parted' },
	{ actions => [qw(reload replace derive cursor load)] },
	{ actions => [qw(method method write write alter index)] },
	{ actions => [ sort keys %ACTIONS ] },

	# Batch jobs on small files are quick, so there can be many.
	{   actions => [qw(reload reload reload reload write)],
		favourite => 'plain',
		routes => [qw(copy copy_by_row copy_by_row)],
		sizes => [ 3, 12 ],
		failing_sizes => [ 12, 80 ],
		failures => 0.8,
		cleanups => 0.7,
		toasts => 0.9,
		fillfactor => 100,
		warm_indexes => [],
		other_index => undef,
		has_key => 1,
		procedures => 0.9,
		subtransactions => 0.7,
		snapshots => 0.03,
		turns => { work => 90, vacuum_alone => 2 } });

my %episode;

# What the transaction that is being made has done about SET TABLESPACE; see moved_tables().
my (%moved, $must_end);

sub one_of
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

sub _below
{
	my ($limit) = @_;
	return int rand $limit;
}

sub _some_of
{
	my ($count, @choices) = @_;
	return map { splice @choices, rand @choices, 1 } 1 .. $count;
}

sub _is_partition
{
	my ($table) = @_;
	return any { $_ eq $table } @PARTITIONS;
}

sub root_of
{
	my ($table) = @_;
	return _is_partition($table) ? 'parted' : $table;
}

sub _leaf_of
{
	my ($table) = @_;
	return $table eq 'parted' ? one_of(@PARTITIONS) : $table;
}

# Whether to do something that the episode has a probability for: 'procedures' or 'snapshots'.
sub chance_of
{
	my ($what) = @_;
	return chance($episode{$what});
}

# The kinds of the episode's turns, in a random order.
sub some_turns
{
	my @turns = map { ($_) x $episode{turns}{$_} } sort keys %{ $episode{turns} };
	return _some_of(scalar @turns, @turns);
}

sub some_table
{
	return chance(0.85) ? $episode{favourite} : one_of('plain', 'parted', @PARTITIONS);
}

sub _bounds
{
	my ($partition) = @_;
	my $p = substr $partition, -1;

	return $p == 3 && $episode{has_default} ? 'DEFAULT' : "FOR VALUES IN ($p)";
}

sub _attach
{
	my ($partition) = @_;
	return "ALTER TABLE parted ATTACH PARTITION $partition " . _bounds($partition);
}

sub _index_statements
{
	my ($table) = @_;

	return (map { "CREATE INDEX ON $table $_" } @{ $episode{warm_indexes} }, $episode{other_index} // ()),
	  $episode{has_key} ? "ALTER TABLE $table ADD CONSTRAINT ${table}_pkey PRIMARY KEY (id, p)" : ();
}

# Loads

sub _value
{
	my ($column, $number) = @_;
	return $VALUE_OF{$column} =~ s/#/($number)/r;
}

# A query for rows with new ids.  The first fault is in the last row, and a second in the one before.
sub _new_rows
{
	my ($table, $count, @faults) = @_;
	my $first = $episode{next_id};
	my $final = $first + $count - 1;
	my ($fixed_p) = $table =~ /part_(\d)/;
	my %value = map { $_ => _value($_, 'n + ' . _below(100)) } sort keys %VALUE_OF;

	$episode{next_id} += $count;
	$value{id} = 'n';
	$value{big} = "CASE (n - $first) % 50 WHEN 0 THEN noise(" . _below(3) . ') END';
	$value{big} = 'NULL::text' if !chance($episode{toasts});
	for my $position (0 .. $#faults)
	{
		my ($fault, $bad) = ($faults[$position], max($final - $position, $first));

		$value{id} = "CASE n WHEN $bad THEN $first ELSE n END" if $fault eq 'duplicate';
		$value{k} = "CASE n WHEN $bad THEN -1 ELSE $value{k} END" if $fault eq 'check';
		$value{j} = "$value{j} + 3000000000 * (n = $bad)::int" if $fault eq 'overflow';
	}
	$value{p} = $fixed_p // "($value{id} - $first) / 2 % 3 + 1";
	return 'SELECT ' . join(', ', map { "$value{$_} AS $_" } split /, /, $COLUMNS)
	  . " FROM generate_series($first, $final) n";
}

# Each takes a table and a query.  COPY that leaves v to its volatile default inserts row by row.
my %ROUTES = (
	insert => sub { "INSERT INTO $_[0] ($COLUMNS) $_[1]" },
	upsert => sub { "INSERT INTO $_[0] ($COLUMNS) $_[1] ON CONFLICT DO NOTHING" },
	nested => sub { "CALL run(\$q\$INSERT INTO $_[0] ($COLUMNS) $_[1]\$q\$)" },
	copy => sub { _copy(@_, $COLUMNS, q{}) },
	copy_by_row => sub { _copy(@_, $COLUMNS =~ s/, v//r, q{}) },
	copy_where => sub { _copy(@_, $COLUMNS, ' WHERE id % 5 > 0') });

sub _copy
{
	my ($table, $query, $columns, $options) = @_;

	return "CALL write_rows(\$q\$SELECT $columns FROM ($query) r\$q\$); COPY $table ($columns) FROM 'rows'$options";
}

sub _some_route
{
	my ($table, $query) = @_;
	return $ROUTES{ one_of(@{ $episode{routes} }) }->($table, $query);
}

sub _load
{
	my ($table, $fails) = @_;
	my @faults = $fails ? _some_of(one_of(1, 1, 2), qw(duplicate check overflow)) : ();
	my $count = one_of(@{ $episode{ $fails ? 'failing_sizes' : 'sizes' } });

	return _some_route($table, _new_rows($table, $count, @faults));
}

sub _load_with_freeze
{
	my ($table) = @_;
	return _copy($table, _new_rows($table, one_of(@{ $episode{sizes} })), $COLUMNS, ' (FREEZE)');
}

# A table is emptied and filled again, and perhaps its new rows are corrected.
sub _reload
{
	my ($table, $fails) = @_;
	my $loads = one_of(0, 1, 1, 2, 2, 2);
	my $freezes = $table eq 'parted' ? 0 : 0.1;

	return _load($table, $fails) if %moved;
	return "TRUNCATE $table", _load($table, $fails) if $fails;
	return "TRUNCATE $table", (map { chance($freezes) ? _load_with_freeze($table) : _load($table) } 1 .. $loads),
	  chance($episode{cleanups}) ? some_write($table) : ();
}

# Writes

sub _some_condition
{
	my $column = one_of(qw(k j v tags));

	return one_of(
		'id % 3 = ' . _below(3),
		'id % 3 > 0',
		'id % 16 = ' . _below(16),
		'id = ' . _below($episode{next_id}),
		"$column " . ($column eq 'tags' ? '@> ' : '= ') . _value($column, _below(100)));
}

sub _some_assignments
{
	my ($table) = @_;
	my @columns = _some_of(one_of(1, 1, 2), qw(k j word v), one_of(qw(tags tags span)));
	my @assignments = map { "$_ = " . _value($_, one_of("$table.id + ", q{}) . _below(100)) } @columns;

	push @assignments, "big = CASE $table.id % 40 WHEN 0 THEN noise(" . _below(3) . ') END' if chance(0.05);
	return join ', ', @assignments;
}

sub some_write
{
	my ($table) = @_;
	my $dice = _below(20);
	my $condition = _some_condition();
	my $sparse = "$condition AND id % 5 = " . _below(5);
	my $lock = one_of('KEY SHARE', 'UPDATE');

	return "DELETE FROM $table WHERE $sparse" if $dice < 3;
	return "UPDATE $table SET p = p % 3 + 1 WHERE $sparse" if $dice < 4 && !_is_partition($table);
	return "UPDATE $table SET tags = " . _value('tags', _below(5)) . " WHERE $condition" if $dice < 7;
	return "CALL run('SELECT FROM $table WHERE id % 7 = 0 FOR $lock')" if $dice < 8;
	return $ROUTES{insert}->($table, _new_rows($table, one_of(1, 8, 40))) if $dice < 10;
	return "MERGE INTO $table USING generate_series(0, $episode{next_id}, 7) n ON id = n"
	  . ' WHEN MATCHED AND k = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET ' . _some_assignments($table)
	  if $dice < 11;
	return "INSERT INTO $table ($COLUMNS) SELECT $COLUMNS FROM $table WHERE $sparse"
	  . ' ON CONFLICT (id, p) DO UPDATE SET ' . _some_assignments($table)
	  if $dice < 12 && $episode{has_key};
	return "UPDATE $table SET " . _some_assignments($table) . " WHERE $condition";
}

# DDL

# The statements, with writes, loads and reads of the table between them.
sub _with_work_between
{
	my ($table, $first, @others) = @_;

	return $first, map {
		(   chance(0.6) ? some_write($table) : (),
			chance(0.15) ? _load($table) : (),
			chance(0.1) ? _look($table) : (), $_)
	} @others;
}

sub _look
{
	my ($table) = @_;
	return "CALL look('$table', " . _below(100) . ')';
}

# A form of AlterForms.pm, for the table.
sub alter_form_steps
{
	my ($form, $table) = @_;
	my (undef, @statements) = @{$form};

	return map { s/~/ALTER TABLE @@/gr =~ s/@@/$table/gr =~ s/#/1 + _below(9)/ger } @statements;
}

sub _alter
{
	my ($table) = @_;
	my $forms = $episode{forms};
	my $form = $forms->[ $episode{next_form}++ % @{$forms} ];

	$table = { root => root_of($table), leaf => _leaf_of($table), plain => 'plain' }->{ $form->[0] };
	$moved{$table} = 1 if $form->[1] =~ /~ SET TABLESPACE/;
	%moved = map { $_ => 1 } 'plain', @PARTITIONS if $form->[1] =~ /ALL IN TABLESPACE/;
	return _with_work_between($table, alter_form_steps($form, $table));
}

sub _move_file
{
	my ($table) = @_;
	my $leaf = _leaf_of($table);
	my $tablespace = one_of(qw(elsewhere pg_default));

	return _on_index($table, q{}, "ALTER INDEX %s SET TABLESPACE $tablespace") if chance(0.2);
	$moved{$leaf} = 1;
	return "CALL run('ALTER TABLE $leaf SET TABLESPACE ' || other_tablespace('$leaf'))",
	  map { some_write($leaf) } 1 .. _below(3);
}

sub _on_index
{
	my ($table, $pattern, $statement) = @_;
	return "CALL on_index('$table', '$pattern', " . _below(100) . ", '$statement')";
}

sub _rewrite
{
	my ($table) = @_;
	my $leaf = _leaf_of($table);

	return one_of(
		_on_index($leaf, 'USING (btree|gist) [^W]*$', "CLUSTER $leaf USING %s"),
		_on_index($leaf, 'USING (btree|gist) [^W]*$', "CLUSTER $leaf USING %s"),
		'ALTER TABLE ' . root_of($table) . ' ALTER v TYPE int USING v + 1',
		"ALTER TABLE $leaf SET " . one_of(qw(LOGGED LOGGED UNLOGGED)),
		"ANALYZE $table");
}

sub _change_index
{
	my ($table) = @_;
	my $leaf = _leaf_of($table);
	my $root = root_of($table);
	my $create = "CREATE INDEX ON $root " . one_of(@INDEXES);
	my $dice = _below(6);

	return _with_work_between($table, _on_index($root, 'CREATE INDEX', 'DROP INDEX %s'), $create) if $dice < 2;
	return _with_work_between($table, $create, _on_index($root, 'CREATE INDEX', 'DROP INDEX %s')) if $dice < 3;
	return _on_index($leaf, q{}, 'REINDEX INDEX %s') if $dice < 5;
	return "REINDEX TABLE $leaf";
}

# Makes the table "fresh" with a leaf's rows, by one of the routes that fill a new table.
sub _fresh_copy
{
	my ($leaf) = @_;
	my $storage = "WITH (fillfactor = $episode{fillfactor})";
	my $query = "SELECT $COLUMNS FROM $leaf ORDER BY id";

	return "CREATE TABLE fresh (LIKE $leaf INCLUDING DEFAULTS INCLUDING CONSTRAINTS) $storage",
	  _some_route('fresh', $query)
	  if chance(0.5);
	return "CREATE TABLE fresh $storage AS SELECT * FROM $leaf ORDER BY id",
	  'ALTER TABLE fresh ALTER id SET NOT NULL, ALTER p SET NOT NULL, ALTER v SET DEFAULT floor(random() / 2),'
	  . ' ADD CONSTRAINT natural_k CHECK (k >= 0)';
}

sub _replace_table
{
	my ($table) = @_;
	my $leaf = _leaf_of($table);

	return _fresh_copy($leaf), "DROP TABLE $leaf; ALTER TABLE fresh RENAME TO $leaf",
	  _with_work_between($leaf, _is_partition($leaf) ? _attach($leaf) : _index_statements($leaf));
}

# A partition leaves and comes back, or its rows go to the default partition and back.
sub _move_partition
{
	my $partition = one_of(@PARTITIONS);
	my $detach = "ALTER TABLE parted DETACH PARTITION $partition";
	my $p = substr $partition, -1;

	return _with_work_between($partition, $detach, _attach($partition))
	  if !$episode{has_default} || $p == 3 || %moved || chance(0.4);
	return $detach, _some_route('parted', "SELECT $COLUMNS FROM $partition ORDER BY id"), "TRUNCATE $partition",
	  _some_route($partition, "SELECT $COLUMNS FROM part_3 WHERE p = $p ORDER BY id"),
	  "DELETE FROM part_3 WHERE p = $p", _attach($partition);
}

sub _change_method
{
	my ($table) = @_;
	my ($revert, $convert) = map { "CALL change_method('thermos_$_', '$table')" } qw(revert convert);

	return chance(0.3) ? _with_work_between($table, $revert, $convert) : one_of($revert, $convert, $convert);
}

# A materialized view or a temporary table, made from the table.
sub _derive
{
	my ($table) = @_;

	return 'REFRESH MATERIALIZED VIEW ' . one_of(q{}, 'CONCURRENTLY ') . 'summary' if chance(0.5);
	return 'DROP MATERIALIZED VIEW summary',
	  "CREATE MATERIALIZED VIEW summary AS SELECT * FROM rows_in('app.$table')",
	  'CREATE UNIQUE INDEX ON summary (id, p); CREATE INDEX ON summary (k)'
	  if chance(0.5);
	return _with_work_between('scratch', "CREATE TEMPORARY TABLE scratch AS TABLE $table",
		_index_statements('scratch'), _look('scratch'), 'DROP TABLE scratch');
}

sub _beside_cursor
{
	my ($table) = @_;
	my $action = one_of(qw(write load reload replace rewrite));

	return "CALL open_cursor('held', '$table')", $ACTIONS{$action}->($table), q{CALL read_cursor('held')};
}

# Transactions

sub _steps
{
	my ($table, $actions, $count, $depth) = @_;
	my @steps;

	for my $position (1 .. $count)
	{
		last if $must_end;
		if ($depth < 2 && chance($episode{subtransactions} * ($position == $count && $count > 1 ? 1.2 : 0.2)))
		{
			push @steps, _subtransaction($table, $actions, $depth + 1);
			next;
		}

		# A fault ends its (sub)transaction, so it comes last, and seldom at the top.
		my $fails = $position == $count && chance($depth ? $episode{failures} : 0.1);

		push @steps, $ACTIONS{ one_of(@{$actions}) }->($table, $fails);
		push @steps, _look($table) if chance(0.05);
	}
	return @steps;
}

sub _subtransaction
{
	my ($table, $actions, $depth) = @_;
	my @steps = _steps($table, $actions, one_of(1, 1, 1, 1, 2, 3), $depth);

	$must_end ||= any { !ref && /SET TABLESPACE/ } @steps;
	return { steps => \@steps, in => one_of(qw(savepoint block)), undo => chance(0.3) };
}

# The steps of one transaction.
sub some_work
{
	my ($table) = @_;

	(%moved, $must_end) = ();
	return _steps($table, $episode{actions}, one_of(1, 2, 2, 3, 4), 0);
}

# The same, with nothing that would wait for a vacuum.
sub some_writes
{
	my ($table) = @_;

	(%moved, $must_end) = ();
	return _steps($table, ['write'], one_of(1, 1, 2), 0);
}

# The leaves that the latest transaction moves to another tablespace.
#
# Such a table has a new file while its indexes keep theirs, which PostgreSQL itself mishandles.
# A rollback leaves entries for the rows that went with the file, and later rows take their TIDs.
# TRUNCATE empties the indexes in place, for good.  So a transaction truncates nothing after a
# move, and ends with any subtransaction that made one.  After a rollback, the caller must
# rebuild these tables' indexes before anybody writes.
sub moved_tables
{
	my @tables = sort keys %moved;
	return @tables;
}

# Steps as PL/pgSQL, where every subtransaction is an exception block.
sub as_plpgsql
{
	my @steps = @_;
	return join q{}, map { ref $_ ? _as_block($_) : "$_;\n" } @steps;
}

sub _as_block
{
	my ($subtransaction) = @_;
	my $body = as_plpgsql(@{ $subtransaction->{steps} }, $subtransaction->{undo} ? q{RAISE SQLSTATE 'T0001'} : ());

	return "BEGIN\n${body}EXCEPTION WHEN OTHERS THEN\n"
	  . "RAISE INFO 'caught %', SQLSTATE USING DETAIL = SQLERRM;\nEND;\n";
}

# Statements that cannot run in a transaction

# With may_truncate, nobody may hold a lock on the table, or vacuum would wait for seconds.
sub some_vacuum
{
	my ($table, $may_truncate) = @_;
	my $options = one_of('INDEX_CLEANUP on', 'INDEX_CLEANUP on', 'INDEX_CLEANUP auto', 'INDEX_CLEANUP auto',
		'INDEX_CLEANUP off', 'FREEZE', 'DISABLE_PAGE_SKIPPING', 'ANALYZE', 'PARALLEL 1');
	my $vacuum = "VACUUM ($options, TRUNCATE " . ($may_truncate ? 'on' : 'off') . ") $table";

	return $vacuum if $options !~ /PARALLEL/;
	return "SET max_parallel_maintenance_workers = 1; $vacuum; RESET max_parallel_maintenance_workers";
}

# Those that wait for an old snapshot time out, and leave their work half done.
sub some_chore
{
	my ($table) = @_;
	my $leaf = _leaf_of($table);
	my $partition = one_of(@PARTITIONS);
	my $for_index = "SELECT for_index('$leaf', 'CREATE INDEX', " . _below(100);

	return one_of(
		"VACUUM FULL $table",
		"ANALYZE $table",
		"REINDEX TABLE $table",
		"CREATE INDEX CONCURRENTLY ON $leaf " . one_of(@INDEXES),
		"$for_index, 'DROP INDEX CONCURRENTLY %s') \\gexec",
		"$for_index, 'REINDEX INDEX CONCURRENTLY %s') \\gexec",
		"SELECT for_index('$table', 'btree [^W]*\$', " . _below(100) . ", 'CLUSTER $table USING %s') \\gexec",
		$episode{has_default} ? () :
		  "ALTER TABLE parted DETACH PARTITION $partition CONCURRENTLY;"
		  . " ALTER TABLE parted DETACH PARTITION $partition FINALIZE; " . _attach($partition));
}

# Chooses what an episode keeps to, and returns the SQL that makes its tables.
sub begin_episode
{
	my ($seed, $major) = @_;

	srand $seed;
	%episode = (
		turns => { work => 24, vacuum_beside_writers => 1, vacuum_alone => 2, chore => 3 },
		procedures => 0.4,
		subtransactions => 0.3,
		snapshots => 0.15,
		forms => [ alter_forms($major) ],
		next_form => _below(1000),
		favourite => one_of(qw(plain plain plain parted part_1)),
		fillfactor => one_of(10, 10, 30, 50, 100),
		warm_indexes => [ _some_of(2, @WARM_INDEXES) ],
		other_index => one_of(@OTHER_INDEXES),
		has_key => chance(0.8),
		has_default => chance(0.6),
		routes => [ _some_of(2, qw(copy copy_by_row), one_of(sort keys %ROUTES), one_of(qw(insert copy))) ],
		sizes => [ one_of(1, 3), one_of(12, 60), 300 ],

		# COPY writes a batch after 64 kB, so only a long one meets a bad value with rows behind it.
		failing_sizes => [ 12, 150, 150, 700 ],
		failures => 0.6,
		cleanups => 0.25,
		toasts => one_of(0, 0.2, 0.7),
		next_id => 0,
		%{ $THEMES[ $seed % @THEMES ] });

	my $storage = "WITH (fillfactor = $episode{fillfactor})";

	return join ";\n", 'DROP SCHEMA IF EXISTS app, other_schema CASCADE',
	  'CREATE SCHEMA app; CREATE SCHEMA other_schema',
	  'CREATE TABLE kinds (j int PRIMARY KEY); INSERT INTO kinds VALUES (1), (2), (3)',
	  'CREATE TABLE plain (id int NOT NULL, p int NOT NULL, k int CONSTRAINT natural_k CHECK (k >= 0),'
	  . " j int, word text, tags int[], span int4range, big text, v int DEFAULT floor(random() / 2)) $storage",
	  'CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY LIST (p)',
	  (map { "CREATE TABLE $_ PARTITION OF parted " . _bounds($_) . " $storage" } @PARTITIONS),
	  (map { (_index_statements($_), $ROUTES{insert}->($_, _new_rows($_, 200))) } qw(plain parted)),
	  q{CREATE MATERIALIZED VIEW summary AS SELECT * FROM rows_in('app.plain')},
	  'CREATE UNIQUE INDEX ON summary (id, p)';
}

1;
