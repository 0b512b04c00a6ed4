# A table under WARM updates, for the tests that take it through other programs.
package ThermosOrders;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;
use ThermosTest qw(:all);

our @EXPORT_OK = qw(create_orders update_orders orders_of has_orders);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

my $query = 'SELECT id, price FROM orders WHERE price > 0';

# SQL that makes 1000 orders.  The clause follows the list of columns.
sub create_orders
{
	my ($clause) = @_;

	$clause //= 'USING thermos WITH (fillfactor = 40)';
	return <<"SQL";
CREATE TABLE orders (id int PRIMARY KEY, price int, customer int, email text) $clause;
CREATE INDEX ON orders (price);
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (lower(email));
INSERT INTO orders SELECT g, g, g % 50, 'Buyer' || g FROM generate_series(1, 1000) g;
SQL
}

# SQL that gives every order a new price.
sub update_orders
{
	return 'UPDATE orders SET price = price + 7;';
}

sub orders_of
{
	my ($node) = @_;

	return $node->safe_psql('postgres', $query);
}

# Two tests: a node has what orders_of() gave, by every plan, and is sound.
sub has_orders
{
	my ($node, $expected, $name) = @_;

	is_by_every_plan($node, $query, $expected, $name);
	return is_sound($node, 'orders', "$name: sound");
}

1;
