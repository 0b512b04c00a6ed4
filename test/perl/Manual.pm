# Reading the manual's pages, and running their examples as a reader would.
package Manual;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use File::Basename qw(dirname);
use File::Spec;
use IPC::Run;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK = qw(in_checkout examples_of run_example is_as_shown);

# Figures in an example's output vary with the version and the server's settings.
my $TOLERANCE = 1.3;

my $checkout = File::Spec->rel2abs(dirname(__FILE__) . '/../..');

sub in_checkout
{
	my ($path) = @_;

	return "$checkout/$path";
}

# A page's fenced blocks, each with its heading, language and text.  A block with no
# language is the output shown for the one before it.
sub examples_of
{
	my ($page) = @_;
	my $text = slurp_file(in_checkout($page));
	my ($heading, @examples);

	while ($text =~ /^\#+[ ]([^\n]*) | ^([ ]*)```(\w*)\n(.*?)^\2```$/gmsx)
	{
		my ($title, $indent, $language, $body) = ($1, $2, $3, $4);

		if (defined $title)
		{
			$heading = $title;
		}
		elsif ($language eq q{})
		{
			$examples[-1]{shown} = $body;
		}
		else
		{
			push @examples, { heading => $heading, language => $language, text => $body =~ s/^$indent//gmr };
		}
	}
	return @examples;
}

# SQL goes to psql in the database "shop", a shell script runs in the directory, and
# settings go into postgresql.conf.  Returns what was printed, and dies of an error.
sub run_example
{
	my ($node, $example, $directory) = @_;
	my %command_for = (
		sql => [qw(psql -Xq -v ON_ERROR_STOP=1 -P footer=off -d shop)],
		sh => [qw(bash -e -o pipefail)]);

	if ($example->{language} eq 'ini')
	{
		$node->append_conf('postgresql.conf', $example->{text});
		$node->restart;
		return q{};
	}

	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	my ($output, $errors);

	IPC::Run::run($command_for{ $example->{language} }, '<', \$example->{text},
		'>', \$output, '2>', \$errors, init => sub { chdir $directory or croak "chdir: $!" })
	  or croak "the example under \"$example->{heading}\" failed: $errors";
	return $output;
}

# What psql printed, without its rules and padding.
sub _words
{
	my ($text) = @_;

	return $text =~ s/^-[^\n]*$//gmr =~ /(\d+|[^\s\d|]+)/g;
}

sub _agrees
{
	my ($got, $shown) = @_;

	return $got eq $shown if "$got$shown" =~ /\D/;
	return $got <= $shown * $TOLERANCE && $shown <= $got * $TOLERANCE;
}

# One test: the output ends in the words that the page shows, and in about its figures.
sub is_as_shown
{
	my ($output, $shown, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my @got = _words($output);
	my @shown = _words($shown);
	my $skipped = @got - @shown;

	return ok($skipped >= 0 && !grep({ !_agrees($got[ $skipped + $_ ], $shown[$_]) } keys @shown), $name)
	  || diag "It printed:\n$output";
}

1;
