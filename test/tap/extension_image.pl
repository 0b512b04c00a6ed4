# The extension image's files work from a directory of their own, set up as CloudNativePG does.
use strict;
use warnings FATAL => 'all';

use File::Copy qw(cp);
use FindBin;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my ($version) = run_command([ 'pg_config', '--version' ]);
plan skip_all => 'extension_control_path came with PostgreSQL 18' if ($version =~ /(\d+)/)[0] < 18;

my $root = "$FindBin::RealBin/../..";    ## no critic (ProhibitPackageVars)
my ($built, $image) = map { PostgreSQL::Test::Utils::tempdir() } 1 .. 2;

# The Dockerfile's own install step, on the files that were built for this run.
my ($layout) = slurp_file("$root/Dockerfile") =~ m{make install DESTDIR=/extension ([^\\\n]*)};
my ($libraries, $programs) = map { (run_command([ 'pg_config', $_ ]))[0] } qw(--pkglibdir --bindir);
cp($_, $built) or BAIL_OUT("$_: $!") for "$libraries/thermos.so", "$programs/thermos";
command_ok([ qw(make -s -o all -o thermos -o thermos.so -C), $built, '-f', "$root/Makefile", 'install', "DESTDIR=$image", split q{ }, $layout ],
	'the image is laid out');

# Without $system, the server cannot fall back on the installed control file.
my $node = PostgreSQL::Test::Cluster->new('image');
$node->init;
$node->append_conf('postgresql.conf', <<"CONF");
extension_control_path = '$image/share'
dynamic_library_path = '$image/lib:\$libdir'
shared_preload_libraries = 'thermos'
thermos.settle_delay = 10ms
autovacuum = off
CONF
$node->start;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sql(<<'SQL');
CREATE TABLE orders (id int PRIMARY KEY, k int) WITH (fillfactor = 40);
CREATE INDEX ON orders (k);
INSERT INTO orders VALUES (0, 0)
SQL
$node->command_like([ "$image/bin/thermos", qw(convert --install-missing postgres) ],
	qr/^converted: 1$/m, q{the image's program creates the extension and converts});
sql('UPDATE orders SET k = 1');
is(sql('SELECT warm_updates FROM pg_stat_thermos'), 1, 'an update is WARM');
is(sql('SET debug_parallel_query = on; SELECT k FROM orders'), 1, 'a parallel worker finds the library');

sql('CREATE TABLE events (k int) USING thermos');
sql('INSERT INTO events VALUES ' . join q{,}, map { "($_)" } 1 .. 2000);
wait_until($node, q{SELECT pages_settled > 0 FROM pg_stat_thermos WHERE relname = 'events'});

my $loaded = <<'SQL';
SELECT count(*) FROM orders;
SELECT DISTINCT (regexp_matches(pg_read_file('/proc/self/maps'), '\S+/thermos[.]so', 'g'))[1]
SQL
is(sql($loaded), "1\n$image/lib/thermos.so", q{only the image's library is loaded});

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
is(sql($loaded), "1\n$image/lib/thermos.so", 'and so it is without preloading');

my $as_pg_upgrade = q{SELECT DISTINCT format('LOAD %L', probin) FROM pg_proc WHERE probin ~ 'thermos' \gexec};
is(sql("$as_pg_upgrade\n$loaded"), "1\n$image/lib/thermos.so", 'pg_upgrade would look there too');

done_testing();
