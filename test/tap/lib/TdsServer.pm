package TdsServer;

# A scripted server on loopback that speaks enough TDS 7.4 for FreeTDS. It is no database: it
# leaves each statement to TdsScript.

use strict;
use warnings FATAL => 'all';

use parent 'Forked';

use Carp qw(croak);
use Encode qw(decode);
use File::Temp qw(tempdir);
use IO::Select;
use IO::Socket::INET;
use Net::SSLeay;
use POSIX qw(_exit);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Storable qw(lock_nstore lock_retrieve);
use TdsScript qw(answer done error);
use TdsTypes qw(short_text);

my ( $BATCH, $REPLY, $PRELOGIN ) = ( 1, 4, 18 );
my ( $ENCRYPT_OFF, $ENCRYPT_ON, $ENCRYPT_NOT_SUPPORTED ) = ( 0, 1, 2 );

sub new {
    my ($class) = @_;
    my $listener = IO::Socket::INET->new( Listen => 20, LocalAddr => '127.0.0.1' );
    my $self =
      bless { port => $listener->sockport, parent => $$, directory => tempdir( CLEANUP => 1 ) },
      $class;
    $self->script;
    $self->{pid} = fork // croak "fork: $!";
    return $self if $self->{pid};
    local @SIG{qw(TERM INT PIPE CHLD)} = qw(DEFAULT DEFAULT DEFAULT IGNORE);
    while ( getppid == $self->{parent} ) {
        next if !IO::Select->new($listener)->can_read(0.2);
        $self->{socket} = $listener->accept or next;
        if ( !fork ) {
            eval { $self->_serve; 1 } or $self->_note("failed: $@");
            _exit(0);
        }
        delete $self->{socket};
    }
    return _exit(0);
}

sub uri { my ($self) = @_; return "sqlserver://reader:secret\@127.0.0.1:$self->{port}/shop" }

# Replaces the script, which TdsScript describes, and forgets what was heard. With `tls` the server
# has a certificate, and with `is_silent` it never answers.
sub script {
    my ( $self, %script ) = @_;
    unlink "$self->{directory}/heard";
    $self->_note('nothing');
    return lock_nstore( \%script, "$self->{directory}/script" );
}

# A line for each login, statement and closed connection.
sub heard { my ($self) = @_; return slurp_file("$self->{directory}/heard") }

sub _note {
    my ( $self, $line ) = @_;
    utf8::encode($line);
    return append_to_file( "$self->{directory}/heard", "$line\n" );
}

sub _read {
    my ( $self, $length ) = @_;
    my $bytes = q{};
    while ( length $bytes < $length ) {
        my $more;
        $self->{tls}
          ? $more = Net::SSLeay::read( $self->{tls}, $length - length $bytes )
          : sysread $self->{socket}, $more, $length - length $bytes;
        if ( !length $more ) { $self->_note('closed'); _exit(0) }
        $bytes .= $more;
    }
    return $bytes;
}

sub _receive {
    my ($self) = @_;
    my ( $message, $type, $is_last ) = (q{});
    until ($is_last) {
        ( $type, my $status, my $length ) = unpack 'C C n', $self->_read(8);
        $message .= $self->_read( $length - 8 );
        $is_last = $status & 1;
    }
    return ( $type, $message );
}

sub _send {
    my ( $self, $type, $message, $is_unfinished ) = @_;
    my @parts = unpack '(a4088)*', $message;
    while ( defined( my $part = shift @parts ) ) {
        my $packet =
          pack( 'C C n n C C', $type, @parts || $is_unfinished ? 0 : 1, 8 + length $part, 51, 1, 0 )
          . $part;
        $self->{tls}
          ? Net::SSLeay::write( $self->{tls}, $packet )
          : print { $self->{socket} } $packet;
    }
    return;
}

# The handshake travels in PRELOGIN packets, and all after it as TLS does anywhere.
sub _shake_hands {
    my ($self) = @_;
    my $context = Net::SSLeay::CTX_new();
    my $files = "$ENV{TABLESYNC_CERTIFICATES}/server";
    Net::SSLeay::set_cert_and_key( $context, "$files.pem", "$files.key" );
    Net::SSLeay::CTX_set_max_proto_version( $context, Net::SSLeay::TLS1_2_VERSION() );
    my $tls = Net::SSLeay::new($context);
    my ( $in, $out ) = map { Net::SSLeay::BIO_new( Net::SSLeay::BIO_s_mem() ) } 1 .. 2;
    Net::SSLeay::set_bio( $tls, $in, $out );
    my $status = 0;

    while ( $status != 1 ) {
        Net::SSLeay::BIO_write( $in, ( $self->_receive )[1] );
        $status = Net::SSLeay::accept($tls);
        $self->_send( $PRELOGIN, Net::SSLeay::BIO_read($out) ) if Net::SSLeay::BIO_pending($out);
    }
    Net::SSLeay::set_fd( $tls, fileno $self->{socket} );
    return $self->{tls} = $tls;
}

sub _log_in {
    my ( $self, $script ) = @_;
    my ( undef, $prelogin ) = $self->_receive;
    $self->_read(1) if $script->{is_silent};
    my $wish = unpack 'C', substr $prelogin, unpack 'x6 n', $prelogin;    # the second option
    my $encryption = $script->{tls} ? $wish : $ENCRYPT_NOT_SUPPORTED;
    $self->_send( $REPLY, pack '(C n n)2 C N n C',
        0, 11, 6, 1, 17, 1, 0xFF, 0x1000_03E8, 0, $encryption );
    $self->_shake_hands if $encryption != $ENCRYPT_NOT_SUPPORTED;
    my ( undef, $login ) = $self->_receive;
    delete $self->{tls} if $encryption == $ENCRYPT_OFF;

    my @places = unpack 'x36 v18', $login;
    my ( $user, $password, $server, $database ) =
      map { substr $login, $places[ 2 * $_ ], 2 * $places[ 2 * $_ + 1 ] } 1, 2, 4, 8;
    $password = pack 'h*', unpack 'H*', $password ^ ( "\xA5" x length $password );
    $_ = decode( 'UTF-16LE', $_ ) for $user, $password, $server, $database;
    $self->_note( "login of $user "
          . ( $encryption == $ENCRYPT_ON ? 'with' : 'without' )
          . " TLS at $server" );
    return $self->_send( $REPLY, error( 18_456, "Login failed for user '$user'." ) )
      if $password ne 'secret';
    return $self->_send( $REPLY, error( 4060, "Cannot open database \"$database\"." ) )
      if $database ne 'shop';
    my $welcome = pack( 'C N', 1, 0x7400_0004 ) . short_text('Scripted server') . pack 'C C n', 16,
      0, 1000;
    return $self->_send( $REPLY, pack( 'C v/a', 0xAD, $welcome ) . done() );
}

sub _serve {
    my ($self) = @_;
    my $file = "$self->{directory}/script";
    $self->_log_in( lock_retrieve($file) );
    while ( my ( $type, $message ) = $self->_receive ) {
        croak "a message of type $type" if $type != $BATCH;
        my $sql = decode( 'UTF-16LE', substr $message, unpack 'V', $message ) =~ s/\s+/ /grx;
        $self->_note($sql);
        my $script = lock_retrieve($file);
        my ( $reply, $end ) = answer( $script, $sql );
        lock_nstore( $script, $file );
        $self->_send( $REPLY, $reply, $end );
        return if ( $end // q{} ) eq 'cut';
    }
    return;
}

1;
