package Proxy;

# Forwards a loopback port to one of the test's servers, and breaks connections on request.

use strict;
use warnings FATAL => 'all';

use parent 'Forked';

use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;
use POSIX qw(_exit);

# With $replies, each connection goes silent after the server has sent that many. Given a list of
# ports, it uses each in turn.
sub new {
    my ( $class, $server_port, $replies ) = @_;
    my $listener = IO::Socket::INET->new( Listen => 50, LocalAddr => '127.0.0.1' );
    my ( $cut, $stall ) = ( 0, 0 );
    local $SIG{USR1} = sub { $cut = 1 };
    local $SIG{USR2} = sub { $stall = 1 };
    my $pid = fork // croak "fork: $!";
    if ( $pid == 0 ) {
        local @SIG{qw(TERM INT PIPE)} = qw(DEFAULT DEFAULT IGNORE);
        _serve( $listener, ref $server_port ? $server_port : [$server_port], $replies // -1, \$cut, \$stall );
        _exit(0);
    }
    return bless { pid => $pid, port => $listener->sockport, parent => $$ }, $class;
}

sub _serve {
    my ( $listener, $ports, $replies, $cut, $stall ) = @_;
    my $sockets = IO::Select->new($listener);
    my ( %peer, %replies_left, @stalled );
    my $parent = getppid;
    while ( getppid == $parent ) {
        for my $socket ( $sockets->can_read(0.1) ) {
            if ( $socket == $listener ) {
                my $client = $listener->accept or next;
                push @{$ports}, shift @{$ports};
                my $server = IO::Socket::INET->new("127.0.0.1:$ports->[0]") or next;
                @peer{ $client, $server } = ( $server, $client );
                $replies_left{$server} = $replies;
                $sockets->add( $client, $server );
                next;
            }
            my $other = $peer{$socket} or next;
            if ( sysread $socket, my $data, 65_536 ) {
                next if ( $replies_left{$socket} // -1 ) == 0;
                $replies_left{$socket}-- if exists $replies_left{$socket};
                print {$other} $data;
                next;
            }
            $sockets->remove( $socket, $other );
            delete @peer{ $socket, $other };
            delete @replies_left{ $socket, $other };
        }
        next if !${$cut} && !${$stall};
        $sockets->remove( values %peer );
        @stalled = ${$cut} ? () : ( @stalled, values %peer );
        %peer = %replies_left = ();
        ${$cut} = ${$stall} = 0;
    }
    return;
}

# Both act on the connections that are open now.
sub cut { my ($self) = @_; return kill USR1 => $self->{pid} }
sub stall { my ($self) = @_; return kill USR2 => $self->{pid} }

1;
