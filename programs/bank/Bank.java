/** Locks that go wrong. The argument says how: "stall", "deadlock", or "lucky" for a deadlock that just misses. */
public class Bank {
    static final class Account {
        int balance = 100;
    }

    static void transfer(Account from, Account to) {
        synchronized (from) {
            askHeadOffice();
            synchronized (to) {
                from.balance -= 10;
                to.balance += 10;
            }
        }
    }

    static int balance(Account account) {
        synchronized (account) {
            return account.balance;
        }
    }

    static void askHeadOffice() {
        try {
            Thread.sleep(500);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Account ann = new Account(), bob = new Account();
        Thread teller = new Thread(() -> transfer(ann, bob), "teller");
        teller.start();
        while (teller.isAlive() && teller.getState() != Thread.State.TIMED_WAITING) Thread.yield();
        if (args[0].equals("lucky")) teller.join();
        if (!args[0].equals("stall")) transfer(bob, ann);
        System.out.println("Ann has " + balance(ann));
    }
}
