package SqlServerSource;

# A Source in a new database on the server that TABLESYNC_TEST_SQLSERVER names. The database is
# dropped when the test ends.

use strict;
use warnings FATAL => 'all';

use parent 'Source';

use Carp qw(croak);
use IPC::Run qw(run start);
use TransactSql qw(batches);

my @made;

sub _decoded { my ($text) = @_; return $text =~ s/%(\w\w)/chr hex $1/gerx }

sub new {
    my ( $class, $name ) = @_;
    my ( $server, $user, $password, $host, $port, $parameters ) =
      $ENV{TABLESYNC_TEST_SQLSERVER} =~ m{^(\w+://(.*?):(.*)@([^:/]+):(\d+))[^?]*(.*)}x
      or croak 'TABLESYNC_TEST_SQLSERVER must be sqlserver://user:password@host:port';
    my $database = "tablesync_${name}_$^T";
    my @client = (
        qw(env TDSVER=7.4 stdbuf -oL tsql -J UTF-8 -o fhq -t |),
        '-H', $host, '-p', $port, '-U', _decoded($user), '-P', _decoded($password)
    );

    # Babelfish cannot make or drop two databases at once.
    my $master = bless {
        client => [ 'flock', "$ENV{TESTDIR}/sqlserver.lock", @client ],
        database => $database
    }, $class;
    $master->sql(
        "CREATE DATABASE $database; IF EXISTS (SELECT 1 FROM sys.databases WHERE name = '$database' AND snapshot_isolation_state = 0)"
          . " EXEC ('ALTER DATABASE $database SET ALLOW_SNAPSHOT_ISOLATION ON')" );
    push @made, $master;
    return bless {
        client => [ @client, '-D', $database ],
        database => $database,
        uri => "$server/$database$parameters"
    }, $class;
}

END {
    local $? = 0;    # which keeps the test's exit status from the clients below
    for my $master (@made) {
        eval { $master->sql("DROP DATABASE $master->{database}"); 1 }
          or warn "left behind: $master->{database}\n";
    }
}

sub kind { return 'sqlserver' }

# tsql goes on after an error, and exits with 0.
sub _check {
    my ( $messages, $input ) = @_;
    croak "source: $messages\n" . substr $input, 0, 2000
      if $messages =~ /severity\s(?:1[1-9]|2\d)|^Error\s/mx;
    return;
}

sub _script {
    my ($sql) = @_;
    return join q{}, map { "$_\ngo\n" } batches($sql);
}

my $SETUP =
  "SET QUOTED_IDENTIFIER ON; SET ANSI_DEFAULTS ON; SET IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647\ngo\n";

sub sql {
    my ( $self, $sql ) = @_;
    my $input = $SETUP . _script($sql);
    run( $self->{client}, \$input, \my $out, \my $messages );
    _check( $messages, $input );
    chomp $out;
    return $out;
}

sub hold {
    my ( $self, $sql ) = @_;
    my ( $input, $out, $messages ) = ( $SETUP . _script("$sql; SELECT 'held'"), q{}, q{} );
    my $session =
      start( $self->{client}, \$input, \$out, \$messages, IPC::Run::timeout( Source::patience() ) );
    $session->pump until $out =~ /held/x;
    _check( $messages, $sql );
    return sub {
        my ($last) = @_;
        $input .= _script($last);
        $session->finish;
        _check( $messages, $last );
    };
}

sub in_background {
    my ( $self, $sql ) = @_;
    my ( $input, $messages ) = ( $SETUP . _script($sql), q{} );
    my $session = start( $self->{client}, '<', $self->file_of($input), '>&', \$messages );
    return sub { $session->finish; _check( $messages, $sql ) };
}

sub is_babelfish { my ($self) = @_; return $self->sql('SELECT @@VERSION') =~ /Babelfish/x }

sub waiting {
    my ($self) = @_;
    return $self->sql(
        q{SELECT count(DISTINCT spid) FROM sys.sysprocesses WHERE dbid = DB_ID() AND blocked <> 0 AND program_name = 'pg_tablesync'}
    );
}

sub readers {
    my ($self) = @_;
    return split /\n/x,
      $self->sql(
        q{SELECT session_id FROM sys.dm_exec_sessions WHERE program_name = 'pg_tablesync' AND database_id = DB_ID()}
      );
}

sub kill_readers {
    my ($self) = @_;
    $self->sql("KILL $_") for $self->readers;
    return;
}

# Only DDL keeps a snapshot's readers out.
sub lock_table {
    my ( $self, $table ) = @_;
    return $self->hold("BEGIN; ALTER TABLE $table ADD locked int; ALTER TABLE $table DROP locked");
}

1;
