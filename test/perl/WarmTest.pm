# What the TAP tests of WARM share.
package WarmTest;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Basename qw(dirname);
use ThermosTest qw(:all);

our @EXPORT_OK = qw(include_sql new_warm_node new_table while_stopped);

# Runs a file of test/include.
sub include_sql
{
	my ($node, $name) = @_;

	return $node->safe_psql('postgres', q{\i '} . dirname(__FILE__) . "/../include/$name'");
}

# A node, as from new_node(), with the functions of warm.sql.
sub new_warm_node
{
	my @arguments = @_;
	my $node = new_node(@arguments);

	include_sql($node, 'warm.sql');
	return $node;
}

# Makes the table t anew, with the index t_k, by default on k.  Its rows are (id 1, k 1)
# and (id 2, k 10), each on a page of its own with much room.
sub new_table
{
	my ($session, $index) = @_;

	$index //= '(k)';
	return $session->query_safe(<<"SQL");
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k numeric, v int DEFAULT 0, body text DEFAULT repeat('x', 500))
USING thermos WITH (fillfactor = 10);
ALTER TABLE t ALTER body SET STORAGE external;
INSERT INTO t VALUES (1, 1);
INSERT INTO t VALUES (2, 10);
CREATE INDEX t_k ON t $index;
SQL
}

# Runs SQL in a session up to a stop event, then calls the function with the session's
# pid, and lets the SQL end.  Returns as finish_query() does.
sub while_stopped
{
	my ($node, $session, $event, $sql, $meanwhile) = @_;
	my $hold = hold_event($node, $event);

	$session->query_safe("LOAD 'thermos'; SET thermos.stop_at = '$event'");
	start_query($session, $sql);
	$meanwhile->(wait_at_event($hold));
	release_event($hold);
	return finish_query($session);
}

1;
