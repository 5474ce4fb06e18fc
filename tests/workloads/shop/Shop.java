package shop;

import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.h2.jdbcx.JdbcConnectionPool;

/**
 * Tomcat with H2, on loopback. Prints `ready PORT`. `/search` scans a table, `/item` uses its key,
 * and `/pay` holds one of two connections while it waits. `/audit` and `/export` take a lock each, and
 * never answer.
 */
public class Shop {
    public static void main(String[] arguments) throws Exception {
        Orders.create();
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("minSpareThreads", "100");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "search", new SearchPage()).addMapping("/search");
        Tomcat.addServlet(context, "item", new ItemPage()).addMapping("/item");
        Tomcat.addServlet(context, "pay", new PayPage()).addMapping("/pay");
        Tomcat.addServlet(context, "audit", new AuditPage()).addMapping("/audit");
        Tomcat.addServlet(context, "export", new ExportPage()).addMapping("/export");
        tomcat.start();
        System.out.println("ready " + tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}

class Orders {
    static final JdbcConnectionPool POOL = JdbcConnectionPool.create(
            "jdbc:h2:mem:shop;DB_CLOSE_DELAY=-1;OPTIMIZE_REUSE_RESULTS=FALSE", "", "");

    static void create() throws SQLException {
        POOL.setMaxConnections(2);
        try (Connection connection = POOL.getConnection()) {
            connection.createStatement().execute("CREATE TABLE orders(id INT PRIMARY KEY, note "
                    + "VARCHAR) AS SELECT X, 'order ' || X FROM SYSTEM_RANGE(1, 20000)");
        }
    }

    static String findByNote(String part) throws SQLException {
        try (Connection connection = POOL.getConnection();
                PreparedStatement query = connection.prepareStatement(
                        "SELECT COUNT(*) FROM orders WHERE UPPER(note) LIKE ?")) {
            query.setString(1, "%" + part + "%");
            return firstValue(query.executeQuery());
        }
    }

    static String findById(int id) throws SQLException {
        try (Connection connection = POOL.getConnection();
                PreparedStatement query = connection.prepareStatement(
                        "SELECT note FROM orders WHERE id = ?")) {
            query.setInt(1, id);
            return firstValue(query.executeQuery());
        }
    }

    static String charge() throws SQLException, InterruptedException {
        try (Connection connection = POOL.getConnection()) {
            Thread.sleep(100);
            return connection.getCatalog();
        }
    }

    static String firstValue(ResultSet rows) throws SQLException {
        return rows.next() ? rows.getString(1) : "";
    }
}

abstract class Page extends HttpServlet {
    abstract String render() throws SQLException, InterruptedException;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        try {
            response.getWriter().println(render());
        } catch (SQLException | InterruptedException failure) {
            throw new IOException(failure);
        }
    }
}

class SearchPage extends Page {
    @Override
    String render() throws SQLException {
        return Orders.findByNote("77");
    }
}

class ItemPage extends Page {
    @Override
    String render() throws SQLException {
        return Orders.findById(77);
    }
}

class PayPage extends Page {
    @Override
    String render() throws SQLException, InterruptedException {
        return Orders.charge();
    }
}

class AuditPage extends Page {
    @Override
    synchronized String render() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
        return "";
    }
}

class ExportPage extends Page {
    final ReentrantLock lock = new ReentrantLock();

    @Override
    String render() throws InterruptedException {
        lock.lock();
        Thread.sleep(Long.MAX_VALUE);
        return "";
    }
}
