# The manual's links lead somewhere, its limits are numbered in order, and its reference
# has what the extension has.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use Manual qw(in_checkout);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use ThermosTest qw(:all);

sub prose_of
{
	my ($path) = @_;

	return slurp_file($path) =~ s/^ *```.*?^ *```$//gmsr;
}

sub has_anchor
{
	my ($path, $anchor) = @_;

	return grep { $anchor eq lc(s/[^\w\- ]//gr =~ tr/ /-/r) } prose_of($path) =~ /^#+ (.*)/mg;
}

my @broken;
for my $page (map { glob in_checkout($_) } qw(*.md docs/*.md src/*/README.md))
{
	for my $link (grep { !/^https?:/ } prose_of($page) =~ /\]\(([^)\s]+)\)/g)
	{
		my ($file, $anchor) = split /#/, $link;
		my $target = $file eq q{} ? $page : dirname($page) . "/$file";

		push @broken, "$page: $link" if !-e $target || ($anchor && !has_anchor($target, $anchor));
	}
}
is(join("\n", @broken), q{}, 'every link leads to a page, and to a heading of it');

my $readme = slurp_file(in_checkout('README.md'));
is(join(q{ }, grep { index($readme, "](docs/$_)") < 0 } map { s{.*/}{}r } glob in_checkout('docs/*.md')),
	q{}, 'the README lists every page');

my @limits = slurp_file(in_checkout('docs/limits.md')) =~ /^(\d+)[.] /mg;
is("@limits", join(q{ }, 1 .. @limits), 'the limits are numbered in order');

my $node = new_node('reference', preload => 1);
my $reference = slurp_file(in_checkout('docs/reference.md'));

# Only builds for the tests have the settings that are left out.
is( join("\n", sort $reference =~ /^[|] `(thermos[.]\w+` [|] \w+) [|]/mg),
	$node->safe_psql('postgres', <<'SQL'), 'the reference has each setting, with its default');
SELECT name || '` | ' || current_setting(name) FROM pg_settings
WHERE name LIKE 'thermos.%' AND name NOT IN ('thermos.stop_at', 'thermos.round_pages', 'thermos.hold_after_rows')
ORDER BY (name || '`') COLLATE "C"
SQL

# The handlers of the access method and the event trigger cannot be called.
my @names = split /\n/, $node->safe_psql('postgres', <<'SQL');
SELECT unnest(proname::text || proargnames) FROM pg_proc
WHERE proname LIKE '%thermos%' AND prorettype NOT IN ('table_am_handler'::regtype, 'event_trigger'::regtype)
SQL
ok(scalar @names, 'the extension has functions');
is(join(q{ }, grep { $reference !~ /[`( ]$_[`( ]/ } @names), q{}, 'the reference names each, with its arguments and columns');

done_testing();
