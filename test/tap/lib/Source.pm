package Source;

# A source database of one test file, PostgreSQL or MySQL, behind one interface.

use strict;
use warnings FATAL => 'all';
use feature qw(state);

use Carp qw(croak);
use File::Temp qw(tempfile);
use IPC::Run qw(run start);
use PostgreSQL::Test::Utils qw(slurp_file);
use Time::HiRes qw(sleep time);

sub patience { return $ENV{PG_TEST_TIMEOUT_DEFAULT} // 90 }

# The test files share MySQL servers, and a process id can come round again within one run of them.
sub unique_name {
    state $names = 0;
    return ( $0 =~ /(\w+)[.]pl$/x )[0] . ++$names;
}

sub postgres {
    my ( $class, $node, $database, $options ) = @_;
    $node->safe_psql( 'postgres', "CREATE DATABASE $database " . ( $options // q{} ) );
    return bless {
        kind => 'postgres',
        uri => 'postgresql://reader:secret@127.0.0.1:' . $node->port . "/$database",
        client => [ qw(psql -XAtq -v ON_ERROR_STOP=1 -d), $node->connstr($database) ],
      },
      $class;
}

sub mysql {
    my ( $class, $database, $server ) = @_;
    $server //= 'mysql';
    my $directory = "$ENV{TABLESYNC_MYSQL_SERVERS}/$server";

    # The server outlives this test, so it must inherit none of the pipes to the test's harness.
    run( [ qw(flock --close), "$directory.lock", 'test/lib/mysql-source.sh', $server ],
        \undef, '>&', "$directory.out" )
      or croak slurp_file("$directory.out");
    my ($port) = slurp_file("$directory.start") =~ /--port=(\d+)/x;
    my $self = bless {
        kind => 'mysql',
        directory => $directory,
        database => $database,
        user => "reader_$database",
        uri => "mysql://reader_$database:secret\@127.0.0.1:$port/$database",
        client => [
            qw(mariadb --no-defaults --skip-ssl --user=root --batch --skip-column-names --unbuffered),
            '--default-character-set=utf8mb4',
            "--socket=$directory/socket",
            q{--init-command=SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT'},
        ],
      },
      $class;
    $self->sql( <<~"SQL" );
        CREATE DATABASE "$database" CHARACTER SET utf8mb4;
        CREATE USER $self->{user}\@'127.0.0.1' IDENTIFIED BY 'secret';
        GRANT SELECT ON "$database".* TO $self->{user}\@'127.0.0.1';
        SQL
    push @{ $self->{client} }, "--database=$database";
    return $self;
}

sub uri { my ($self) = @_; return $self->{uri} }
sub port { my ($self) = @_; return ( $self->uri =~ /:(\d+)\//x )[0] }
sub kind { my ($self) = @_; return $self->{kind} }
sub is_postgres { my ($self) = @_; return $self->kind eq 'postgres' }
sub is_mysql { my ($self) = @_; return $self->kind eq 'mysql' }
sub is_sqlserver { my ($self) = @_; return $self->kind eq 'sqlserver' }

# Takes a value for each kind of source, and returns that of this one.
sub choose { my ( $self, %by_kind ) = @_; return $by_kind{ $self->kind } }

sub is_mariadb {
    my ($self) = @_;
    return $self->is_mysql && !$ENV{TABLESYNC_MYSQLD};
}

# On a server whose settings allow it.
sub allow_capture {
    my ($self) = @_;
    return $self->sql(
        $self->is_mysql
        ? "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $self->{user}\@'127.0.0.1'"
        : 'CREATE PUBLICATION tablesync FOR TABLES IN SCHEMA public'
    );
}

# Tests write PostgreSQL's SQL, in the subset that MySQL shares apart from this.
sub _translated {
    my ( $self, $sql ) = @_;
    $sql =~ s/\btimestamp\b(?![(])/datetime(6)/gx if $self->is_mysql;
    return $sql;
}

sub sql {
    my ( $self, $sql ) = @_;
    my $input = $self->_translated($sql);
    my ( $out, $err );
    run( $self->{client}, \$input, \$out, \$err ) or croak "source: $err";
    chomp $out;
    $out =~ tr/\t/|/ if $self->is_mysql;
    return $out;
}

# Runs $sql in a session that stays open, and returns a function that ends it with more SQL.
sub hold {
    my ( $self, $sql ) = @_;
    my $input = $self->_translated($sql) . "; SELECT 'held';\n";
    my $out = q{};
    my $session = start( $self->{client}, \$input, \$out, IPC::Run::timeout( patience() ) );
    $session->pump until $out =~ /held/x;
    return sub {
        my ($last) = @_;
        $input .= "$last;\n";
        $session->finish or croak 'the held session failed';
    };
}

sub file_of {
    my ( $self, $text ) = @_;
    my ( $file, $path ) = tempfile( UNLINK => 1 );
    print {$file} $text;
    close $file or croak "close: $!";
    return $path;
}

# Starts a script, and returns a function that waits for its end.
sub in_background {
    my ( $self, $sql ) = @_;
    my $session = start( $self->{client}, '<', $self->file_of( $self->_translated($sql) ) );
    return sub { $session->finish or croak 'the background script failed' };
}

# A FROM item with a column n from 1 to $count.
sub series {
    my ( $self, $count ) = @_;
    return "generate_series(1, $count) n" if $self->is_postgres;
    my $digit = '(' . join( ' UNION ALL ', map { "SELECT $_ AS d" } 0 .. 9 ) . ')';
    my @places = 0 .. length( $count - 1 ) - 1;
    my $number = join ' + ', 1, map { "d$_.d * " . 10**$_ } @places;
    my $from = join ', ', map { "$digit d$_" } @places;
    return "(SELECT $number AS n FROM $from WHERE $number <= $count) series";
}

sub alter_type {
    my ( $self, $table, $column, $type ) = @_;
    return $self->sql( "ALTER TABLE $table "
          . ( $self->is_mysql ? "MODIFY $column $type" : "ALTER $column TYPE $type" ) );
}

# The ids of the sessions that the warehouse has here.
sub readers {
    my ( $self, $condition ) = @_;
    my $list =
      $self->is_mysql
      ? "SELECT id FROM information_schema.processlist WHERE user = '$self->{user}'"
      : q{SELECT pid FROM pg_stat_activity WHERE usename = 'reader' AND datname = current_database()};
    return split /\n/x, $self->sql( $list . ( $condition ? " AND $condition" : q{} ) );
}

# How many sessions wait for a lock on a table here.
sub waiting {
    my ($self) = @_;
    return $self->sql(
        $self->is_mysql
        ? q{SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'}
        : q{SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'}
    );
}

sub kill_readers {
    my ($self) = @_;
    for my $id ( $self->readers ) {

        # The end of one session may have ended the next.
        eval { $self->sql( $self->is_mysql ? "KILL $id" : "SELECT pg_terminate_backend($id)" ); 1 }
          or $@ =~ /Unknown[ ]thread/x
          or croak $@;
    }
    return;
}

# Kills a MySQL server, and starts it again, with any further options.
sub crash {
    my ( $self, @options ) = @_;
    my ($pid) = slurp_file("$self->{directory}/mysqld.pid") =~ /(\d+)/x;
    my $limit = time + patience();
    kill KILL => $pid;
    sleep 0.05 while ( () = glob "/proc/$pid/task/*/fd/0" ) && time < $limit;

    # MySQL would take a dead process that nobody has reaped yet for the socket's owner.
    unlink "$self->{directory}/socket.lock";
    my $log = "$self->{directory}.log";
    run( [ qw(setsid --fork bash), "$self->{directory}.start", @options ], \undef, '>&', $log );
    until ( eval { $self->sql('SELECT 1') } ) {
        croak 'the server did not start again: ' . slurp_file($log) if time > $limit;
        sleep 0.05;
    }
    return;
}

sub lock_table {
    my ( $self, $table ) = @_;
    return $self->hold( $self->is_mysql ? "LOCK TABLES $table WRITE" : "BEGIN; LOCK $table" );
}

1;
