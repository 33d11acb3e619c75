# A source behind Pgpool-II is read whole, and from one of its servers.

use strict;
use warnings FATAL => 'all';

use IPC::Run qw(start);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file);
use Rig qw(eventually source_sql start_node);
use Test::More;

my $programs = $ENV{TABLESYNC_UNPACKED} // q{};
plan skip_all => 'Pgpool-II is not available' if !-x "$programs/usr/sbin/pgpool";

my $primary = start_node('primary');
my $rig = Rig->new( source_node => $primary );
my $source = $rig->source;
$source->sql( <<~'SQL' );
    CREATE ROLE trusted LOGIN IN ROLE pg_read_all_data;
    CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, n FROM generate_series(1, 1000) n;
    SQL
$primary->backup('copy');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $primary, 'copy', has_streaming => 1 );
$standby->start;
$standby->safe_psql( 'postgres', 'SELECT pg_wal_replay_pause()' );

# Every read that may be balanced goes to the standby, which stays behind.
my $files = PostgreSQL::Test::Utils::tempdir_short();
my ( $port, $control_port ) = map { PostgreSQL::Test::Cluster::get_free_port() } 1, 2;
append_to_file( "$files/pcp.conf", q{} );
append_to_file( "$files/pgpool.conf", <<~"CONF" );
    backend_clustering_mode = 'streaming_replication'
    listen_addresses = '127.0.0.1'
    port = $port
    pcp_listen_addresses = '127.0.0.1'
    pcp_port = $control_port
    socket_dir = '$files'
    pcp_socket_dir = '$files'
    logdir = '$files'
    pid_file_name = '$files/pid'
    pool_passwd = ''
    num_init_children = 4
    load_balance_mode = on
    disable_load_balance_on_write = off
    sr_check_user = 'trusted'
    backend_hostname0 = '127.0.0.1'
    backend_port0 = @{[ $primary->port ]}
    backend_weight0 = 0
    backend_hostname1 = '127.0.0.1'
    backend_port1 = @{[ $standby->port ]}
    backend_weight1 = 1
    CONF
my $pgpool =
  start( [ "$programs/usr/sbin/pgpool", '-n', '-f', "$files/pgpool.conf", '-F', "$files/pcp.conf" ],
    \undef, '>&', "$files/log" );
END { $pgpool->kill_kill if $pgpool }

my $add = source_sql( 'src', "postgresql://trusted\@127.0.0.1:$port/" . $rig->database );
eventually( sub { $rig->attempt($add) }, 'Pgpool-II' );
is(
    $primary->safe_psql(
        'postgres',
        q{SELECT current_setting('port')},
        connstr => "host=127.0.0.1 port=$port user=trusted dbname=postgres"
    ),
    $standby->port,
    'an ordinary read goes to the standby'
);
$rig->job('t');
$rig->query_job( 'q', 'SELECT id, v FROM t WHERE id > 990', key => 'id' );
is( $rig->run('t') . $rig->run('q'), '+1000 ~0 -0+10 ~0 -0', 'a table and a query are loaded' );
$source->sql(q{UPDATE t SET v = 'new' WHERE id > 998; DELETE FROM t WHERE id = 995});
is(
    $rig->run('t') . $rig->run('q'),
    '+0 ~2 -1+0 ~2 -1',
    'and their changes arrive, although the standby lacks them'
);

done_testing();
