# A leaf of posting lists sheds its stale entries before it splits, even if each costs a read (W10).
# There is no vacuum, and no scan of the index.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

my $node = new_warm_node('main', conf => [ 'shared_buffers = 512kB' ]);

$node->safe_psql('postgres', <<'SQL');
CREATE UNLOGGED TABLE t (id int PRIMARY KEY, k int, pad text) USING thermos WITH (fillfactor = 10);
CREATE INDEX t_k ON t (k);
INSERT INTO t SELECT n, 0, repeat('x', 500) FROM generate_series(1, 500) n;
SELECT format('UPDATE t SET k = abs(hashint4(id + %s * 1000)) %% 60', round) FROM generate_series(1, 40) round \gexec
SQL
cmp_ok($node->safe_psql('postgres', q{SELECT entries('t_k')}), '<', 1600, 'the index stays small');
is_sound($node, 't', 'the table is sound');

done_testing();
