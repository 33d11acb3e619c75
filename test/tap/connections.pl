# Our own connections: TLS to a PostgreSQL source, and the probes that notice a vanished one.

use strict;
use warnings FATAL => 'all';

use POSIX qw(sysconf _SC_CLK_TCK);
use PostgreSQL::Test::Utils qw(slurp_file);
use Rig qw(each_reader eventually source_sql start_node);
use Source;
use Test::More;

my $certificates = $ENV{TABLESYNC_CERTIFICATES};
my $rig = Rig->new(
    source_node => start_node(
        'encrypted',
        'ssl = on',
        "ssl_cert_file = '$certificates/server.pem'",
        "ssl_key_file = '$certificates/server.key'"
    )
);
my $uri = $rig->source->uri;
my $named = $uri =~ s/127[.]0[.]0[.]1/localhost/rx;
my $ca = "sslrootcert=$certificates/ca.pem";

$rig->query_job( 'tls', 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()' );

sub is_encrypted {
    my ($address) = @_;
    $rig->sql( source_sql( 'src', $address ) );
    $rig->run('tls');
    return $rig->rows('tls');
}
is( is_encrypted($uri), 't', 'TLS is used if it is offered' );
is( is_encrypted("$uri?sslmode=disable"), 'f', 'unless it is disabled' );
is( is_encrypted("$named?sslmode=verify-full&$ca"), 't', 'verify-full accepts the right name' );
$rig->fails(
    source_sql( 'src', "$uri?sslmode=verify-full&$ca" ),
    [ '08001', 'does not match' ],
    'and refuses another'
);
$rig->fails(
    source_sql( 'src', "$uri?sslmode=verify-ca&sslrootcert=$certificates/other.pem" ),
    [ '08001', 'certificate verify failed' ],
    'verify-ca refuses another authority'
);

# One request a row, so that answers end on either side of a TLS record's 8 and 16 kB.
$rig->source->sql( <<~'SQL' );
    CREATE TABLE sizes (id int PRIMARY KEY, v text);
    INSERT INTO sizes SELECT n, repeat('x', n * 503) FROM generate_series(1, 100) n
    SQL
$rig->job( 'sizes', mode => 'upsert', chunk_size => 1, timeout => '1 minute' );
$rig->run('sizes');
is( $rig->rows( q{sizes WHERE v = repeat('x', id * 503)}, 'count(*)' ),
    100, 'answers of any length arrive whole' );

# Seconds until the kernel probes each idle TCP connection of a process.
sub keepalive_delays {
    my ($pid) = @_;
    my %is_ours = map { ( readlink($_) // q{} ) => 1 } glob "/proc/$pid/fd/*";
    my @delays;
    for my $line ( split /\n/x, slurp_file('/proc/net/tcp') ) {
        my ( $timer, $inode ) = ( split q{ }, $line )[ 5, 9 ];
        my ($ticks) = $timer =~ /^02:(\w+)/x or next;
        push @delays, hex($ticks) / sysconf(_SC_CLK_TCK) if $is_ours{"socket:[$inode]"};
    }
    return @delays;
}

sub idle_connections_are_probed {
    my ($waiting) = @_;
    return if $waiting->reader eq 'fdw';
    $waiting->source->sql('CREATE TABLE t (id int PRIMARY KEY)');
    $waiting->job('t');
    my $lock = $waiting->source->lock_table('t');
    my $run = $waiting->in_background(q{SELECT sync_run('t')});
    $waiting->await('SELECT count(*) = 1 FROM sync_progress');
    my $pid = $waiting->sql('SELECT pid FROM sync_progress');
    my $is_soon = sub {
        grep { $_ > 5 && $_ <= 30 } keepalive_delays($pid);
    };
    ok( eventually( $is_soon, 'a probe to be due' ),
        $waiting->reader . ': a silent source is probed within 30 seconds, not two hours' );
    $lock->('SELECT 1');
    return $run->();
}
each_reader( \&idle_connections_are_probed );

done_testing();
