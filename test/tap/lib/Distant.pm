package Distant;

# Forwards a loopback port to one of the test's servers, counts the logins and round trips, and can
# make each round trip last longer. The benchmark uses it too.

use strict;
use warnings FATAL => 'all';

use parent 'Forked';

use Carp qw(croak);
use File::Temp;
use IO::Select;
use IO::Socket::INET;
use POSIX qw(_exit);
use Socket qw(IPPROTO_TCP TCP_NODELAY);
use Time::HiRes qw(sleep);

sub new {
    my ( $class, $server_port, $seconds ) = @_;
    my $listener = IO::Socket::INET->new( Listen => 50, LocalAddr => '127.0.0.1' );
    my $events = File::Temp->new;
    my $pid = fork // croak "fork: $!";
    if ( $pid == 0 ) {
        local @SIG{qw(TERM INT PIPE)} = qw(DEFAULT DEFAULT IGNORE);
        _serve( $listener, $server_port, $seconds // 0, $events );
        _exit(0);
    }
    return bless { pid => $pid, port => $listener->sockport, parent => $$, events => $events },
      $class;
}

# A round trip begins when a client sends something after it has had an answer.
sub _serve {
    my ( $listener, $port, $seconds, $events ) = @_;
    my $sockets = IO::Select->new($listener);
    my ( %peer, %awaits );
    my $parent = getppid;
    while ( getppid == $parent ) {
        for my $socket ( $sockets->can_read(0.1) ) {
            if ( $socket == $listener ) {
                my $client = $listener->accept or next;
                my $server = IO::Socket::INET->new("127.0.0.1:$port") or next;
                $_->setsockopt( IPPROTO_TCP, TCP_NODELAY, 1 ) for $client, $server;
                @peer{ $client, $server } = ( $server, $client );
                $awaits{$client} = 0;
                $sockets->add( $client, $server );
                syswrite $events, 'L';
                next;
            }
            my $other = $peer{$socket} or next;
            if ( !sysread $socket, my $data, 65_536 ) {
                $sockets->remove( $socket, $other );
                delete @peer{ $socket, $other };
                delete @awaits{ $socket, $other };
            }
            else {
                $awaits{$other} = 0 if exists $awaits{$other};
                if ( exists $awaits{$socket} && !$awaits{$socket}++ ) {
                    syswrite $events, 'T';
                    sleep $seconds;
                }
                print {$other} $data;
            }
        }
    }
    return;
}

# Returns the logins and the round trips that the function causes.
sub count {
    my ( $self, $work ) = @_;
    my $before = -s $self->{events}->filename || 0;
    $work->();
    open my $file, '<', $self->{events}->filename or croak "events: $!";
    seek $file, $before, 0;
    my $events = <$file> // q{};
    close $file or croak "events: $!";
    return ( $events =~ tr/L//, $events =~ tr/T// );
}

1;
