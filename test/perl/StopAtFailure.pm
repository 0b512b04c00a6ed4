# Ends a TAP test at its first failure, which is all that a mutant has to show.
package StopAtFailure;

use strict;
use warnings FATAL => 'all';

use Test2::API qw(test2_add_callback_context_release);

test2_add_callback_context_release(
	sub {
		my ($context) = @_;

		exit 1 if $context->hub->failed && !$context->hub->ended;
	});

1;
