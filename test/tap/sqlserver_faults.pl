# What a run does when SQL Server fails, stalls or has no snapshot. The server is a scripted one.

use strict;
use warnings FATAL => 'all';

use Rig qw(eventually has_extension source_sql);
use TdsServer;
use Test::More;

my $server = TdsServer->new;
my @ROWS = map { [ $_, "v$_" ] } 1 .. 4;
my @HALF = @ROWS[ 0, 1 ];
my $ALL = '1|v1 2|v2 3|v3 4|v4';

sub script {
    my (@changes) = @_;
    return $server->script( columns => [ 'id int', 'v nvarchar' ], rows => \@ROWS, @changes );
}

script();
my $rig = Rig->new( reader => 'sqlserver', source => $server );
$rig->job('t');
$rig->run('t');

for (
    [ 'an error', { error => 8134 }, '22000', 'SQL Server error 8134' ],
    [ 'a cut', { end => 'cut' }, '08006', 'the connection was lost' ],
    [ 'an end without a count', { end => 'unconfirmed' }, '08006', 'did not confirm' ]
  )
{
    my ( $what, $fault, @parts ) = @{$_};
    script( faults => [ ( { rows => \@HALF, %{$fault} } ) x 2 ] );
    $rig->run_fails( 't', \@parts, "$what in mid-result fails the run" );
    $rig->fails( 'TABLE src.t', \@parts, 'and a scan of the foreign table' );
}
is( $rig->rows('t'), $ALL, 'and no row is taken for deleted' );

for (
    [ 'a deadlock', error => 1205 ],
    [ 'DDL under the snapshot', error => 3961 ],
    [ 'a table that was altered meanwhile', alter => 1 ]
  )
{
    my ( $what, @fault ) = @{$_};
    script( faults => [ { rows => \@HALF, @fault } ] );
    is( $rig->run('t') . ( () = $server->heard =~ /^login/gmx ),
        '+0 ~0 -02', "$what is tried again" );
}
like(
    $server->heard,
    qr/sys[.]columns.*LEVEL\sSNAPSHOT;\sBEGIN.*FROM\s\[dbo\][.]\[t\]/sx,
    'the snapshot begins after the table is described'
);

sub is_ended_by_timeout {
    my ($what) = @_;
    $rig->fails(
        "SET statement_timeout = 200; $_",
        ['statement timeout'],
        "statement_timeout ends $what: $_"
    ) for q{SELECT sync_run('t')}, 'TABLE src.t';
    return ok(
        eventually(
            sub { ( () = $server->heard =~ /^closed/gmx ) >= 2 },
            'the connections to close'
        ),
        'and closes the connection'
    );
}
script( faults => [ ( { rows => \@HALF, end => 'hang' } ) x 2 ] );
is_ended_by_timeout('a wait in mid-result');
script( is_silent => 1 );
is_ended_by_timeout('a wait for the login');
$rig->fails(
    source_sql( 'slow', $server->uri . '?connect_timeout=1' ),
    [ '08001', 'did not answer in time' ],
    'as does connect_timeout'
);

# Without snapshot isolation

sub meeting {
    my ( $met, @more ) = @_;
    return script( no_snapshot => 1, faults => [ { rows => $met } ], @more );
}

script( no_snapshot => 1 );
$rig->sql( source_sql( 'src', $server->uri ) );
$rig->has(
    $rig->messages,
    [ 'WARNING', 'ALLOW_SNAPSHOT_ISOLATION' ],
    'a source without snapshots gets a warning'
);
my %JOBS = (
    t => [],
    marked => [ on_delete => 'mark' ],
    versions => [ mode => 'history' ],
    keyless => [ key => 'none' ],
    wrapped => [ transport => 'fdw' ]
);
for my $job ( sort keys %JOBS ) {
    script( no_snapshot => 1 );
    $rig->job( $job, source => 'src.t', replace => 'true', @{ $JOBS{$job} } );
    $rig->run($job);
    meeting( \@HALF, rows => [ @ROWS[ 0 .. 2 ] ] );
    is( $rig->run($job), '+0 ~0 -1',
        "$job: of two rows that a scan misses, only the one that is gone is removed" );
}
meeting( [ @ROWS, [ 1, 'moved' ] ] );
is( $rig->run('t') =~ s/~[01]//rx, '+1  -0', 'a row that a scan meets twice is stored once' );

# rowversion

sub versions {
    my ( $active, @versions ) = @_;
    return $server->script(
        columns => [ 'id int', 'rv rowversion' ],
        active => sprintf( '%016x', $active ),
        rows => [ map { [ $_, sprintf '%016x', $_ ] } @versions ]
    );
}
for my $key (qw(id none)) {
    versions( 2, 1, 3 );
    $rig->job(
        "by_$key",
        source => 'src.t',
        mode => $key eq 'id' ? 'upsert' : 'append',
        key => $key,
        cursor => $key eq 'id' ? 'auto' : 'rv'
    );
    unlike( $rig->messages, qr/WARNING/x, "key $key: a rowversion is a cursor without a warning" );
    $rig->run("by_$key");
    versions( 5, 1 .. 4 );
    $rig->run("by_$key") for 1 .. 2;
    is( $rig->rows( "by_$key", 'id' ),
        '1 2 3 4', "key $key: a version that commits late arrives, and none twice" );
    cmp_ok( $rig->last_run( "by_$key", 'rows_read' ),
        '<=', 1, "key $key: and old ones are not read again" );
}

# Logins

my $uri = $server->uri;
my $named = $uri =~ s/127[.]0[.]0[.]1/localhost/rx;
my ( $ca, $other ) = map { "sslrootcert=$ENV{TABLESYNC_CERTIFICATES}/$_.pem" } qw(ca other);
for (
    [ 0, $uri, 'without', 'by default, TLS is not required' ],
    [ 1, $uri =~ s/^sqlserver/MSSQL/rx, 'with', 'but used if it is offered' ],
    [ 1, "$uri?sslmode=disable", 'without', 'unless it is disabled' ],
    [ 1, "$uri?sslmode=verify-ca&$ca", 'with', 'verify-ca accepts a signed certificate' ],
    [ 1, "$named?sslmode=verify-full&$ca", 'with', 'verify-full accepts the right name' ],
    [ 0, $uri =~ s/[.]1:/.1\\SALES:/rx, 'without', 'a named instance is reached by its port' ],
  )
{
    my ( $tls, $address, $expected, $name ) = @{$_};
    script( tls => $tls );
    $rig->sql( source_sql( 'other', $address ) );
    is( join( q{ }, $server->heard =~ /^login\sof\sreader\s(\w+)/gmx ), $expected, $name );
}
script();
$rig->sql( source_sql( 'other', $named ) );
like( $server->heard, qr/TLS\sat\slocalhost$/mx,
    'the login names the host, by which a gateway finds the server' );
for (
    [ 0, "$uri?sslmode=require", '08001', 'does not offer TLS' ],
    [ 1, "$uri?sslmode=verify-ca&$other", '08001', 'certificate' ],
    [ 1, "$uri?sslmode=verify-full&$ca", '08001', 'certificate' ],
    [ 1, "$uri?sslmode=verify-ca&sslrootcert=x%0Adump%20file%3Dy", '22023', 'sslrootcert' ],
    [ 0, $uri =~ s/[.]1:\d+/.1\\SALES/rx, '22023', 'port of the named instance' ],
    [ 0, $uri =~ s/reader:secret@//rx, '22023', 'Give a user' ],
    [
        0, $uri =~ s/:\d+\//:${\ PostgreSQL::Test::Cluster::get_free_port() }\//rx,
        '08001', 'refused'
    ],
  )
{
    my ( $tls, $address, @parts ) = @{$_};
    script( tls => $tls );
    $rig->fails( source_sql( 'other', $address ), \@parts, "a login is refused: $parts[1]" );
    unlike( $server->heard, qr/login/x, 'before the password is sent' );
}
$rig->fails(
    source_sql( 'other', $uri =~ s/secret/wrong/rx ),
    [ '28P01', 'Check the user and password' ],
    'a wrong password is called that'
);
$rig->fails( source_sql( 'other', "${uri}s" ), [ '3D000', 'shops' ], 'and so is a wrong database' );
is( $rig->rows( q{sync_sources WHERE source = 'src'}, 'kind, remote_schema' ),
    'sqlserver|dbo', 'sync_sources names the kind' );

SKIP: {
    skip 'tds_fdw is not installed for this PostgreSQL', 3 if !has_extension('tds_fdw');
    script();
    $rig->sql( <<~"SQL" );
        CREATE EXTENSION tds_fdw;
        CREATE SERVER theirs FOREIGN DATA WRAPPER tds_fdw
          OPTIONS (servername '127.0.0.1', port '${\ $server->port }', database 'shop', tds_version '7.4');
        CREATE USER MAPPING FOR CURRENT_USER SERVER theirs OPTIONS (username 'reader', password 'secret');
        CREATE FOREIGN TABLE declared (id int, v text) SERVER theirs OPTIONS (table_name 'dbo.[t]');
        CREATE FOREIGN TABLE queried (id int, v text) SERVER theirs OPTIONS (query 'SELECT * FROM t');
        SELECT sync_create_job(t, t, t || '_copy') FROM unnest('{declared,queried}'::text[]) t;
        SQL
    is( $rig->run('declared') . $rig->last_run( 'declared', q{strategy ~ 'SQL Server stream'} ),
        '+4 ~0 -0t', 'a table of tds_fdw is read directly' );
    is( $rig->run('queried') . $rig->last_run( 'queried', q{strategy ~ 'through the warehouse'} ),
        '+4 ~0 -0t', 'unless it stands for a query' );
    script( faults => [ {}, {}, {}, { rows => \@HALF, error => 8134 } ] );
    $rig->fails(
        q{SELECT count(*) FROM src.t WHERE false; SELECT sync_run('declared'); TABLE queried; SELECT sync_run('declared')},
        ['SQL Server error 8134'],
        'its handlers do not take our errors'
    );
}

done_testing();
