package Forked;

# The base of a helper that listens on `port` in the child process `pid`, which ends with the object.
# `parent` is the process that made it, since a child has a copy of the object too.

use strict;
use warnings FATAL => 'all';

sub port { my ($self) = @_; return $self->{port} }

sub DESTROY {
    my ($self) = @_;
    return if $$ != $self->{parent};
    local $? = 0;
    kill KILL => $self->{pid};
    waitpid $self->{pid}, 0;
    return;
}

1;
